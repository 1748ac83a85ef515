import numpy as np
import pytest
from scipy import stats

from ptde import InputError
from ptde.simulation import CountModel, draw, fit, spline_basis


def flat_model(means, dispersion, loadings=None):
    means = np.asarray(means, dtype=float)
    loadings = np.zeros((len(means), 0)) if loadings is None else loadings
    return CountModel(np.log(means)[:, None], np.broadcast_to(dispersion, len(means)), loadings)


def draw_flat(model, n_cells, seed=0):
    return draw(model, np.ones((n_cells, 1)), np.ones(n_cells), seed=seed)


# A zero's probability underflows in the last case.
@pytest.mark.parametrize(("mean", "dispersion"), [(0.05, 2), (3, 0.3), (200, 5), (3000, 0.001)])
def test_margins_are_negative_binomial_under_the_copula(mean, dispersion):
    model = flat_model([mean, mean], dispersion, np.full((2, 1), 0.7))
    counts = draw_flat(model, 20_000).toarray()[:, 0]
    law = stats.nbinom(1 / dispersion, 1 / (1 + mean * dispersion))
    within = np.random.default_rng(1).random(len(counts))
    assert stats.kstest(law.cdf(counts) - within * law.pmf(counts), "uniform").pvalue > 0.001


def test_loadings_set_the_correlation_between_genes():
    # With counts this large there are few ties, so Spearman's rho is the normal copula's.
    model = flat_model([500, 500, 500], 0.3, np.array([[0.8], [-0.6], [0.0]]))
    rho = stats.spearmanr(draw_flat(model, 10_000).toarray()).statistic
    assert rho[0, 1:] == pytest.approx([6 / np.pi * np.arcsin(-0.48 / 2), 0], abs=0.03)


def test_the_seed_decides_the_draw():
    model = flat_model([1, 2, 3], 0.5)
    first, again, other = (draw_flat(model, 100, seed).toarray() for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_fit_recovers_trends_dispersions_and_loadings():
    rng = np.random.default_rng(0)
    n_cells, n_genes = 3000, 120
    truth = CountModel(
        rng.normal(0, 0.5, (n_genes, 8)) + np.linspace(-2, 2.5, n_genes)[:, None],
        rng.uniform(0.2, 1, n_genes),
        rng.choice([-0.5, 0.5], (n_genes, 1)),
    )
    basis, depth = spline_basis(rng.random(n_cells)), rng.lognormal(0, 0.3, n_cells)
    model = fit(draw(truth, basis, depth), basis, depth)

    assert np.abs((model.coefficients - truth.coefficients) @ basis.T).mean() < 0.1
    assert np.median(np.abs(np.log(model.dispersion / truth.dispersion))) < 0.1
    # Sparse genes hide most of their latent correlation, and must get it back too.
    loading = model.loadings[:, 0] * np.sign(truth.loadings[:, 0])
    assert abs(loading[:20].mean()) == pytest.approx(0.5, abs=0.05)
    assert abs(loading[-20:].mean()) == pytest.approx(0.5, abs=0.05)


def test_independent_genes_get_next_to_no_correlation():
    counts = draw_flat(flat_model(np.geomspace(0.1, 10, 300), 0.3), 500)
    model = fit(counts, np.ones((500, 1)), np.ones(500))
    assert (model.loadings**2).sum(axis=1).mean() < 0.01


def test_an_unseen_gene_stays_unseen():
    counts = draw_flat(flat_model([1, 2, 3], 0.3), 200).toarray()
    counts[:, 2] = 0
    model = fit(counts, np.ones((200, 1)), np.ones(200))
    means = draw_flat(model, 5000).toarray().mean(axis=0)
    assert means == pytest.approx([*counts.mean(axis=0)[:2], 0], rel=0.06)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"counts": np.full((10, 3), 0.5)}, "raw counts"),
        ({"counts": np.full((10, 3), np.nan)}, "raw counts"),
        ({"depth": np.zeros(10)}, "positive"),
        ({"depth": np.ones(9)}, "each of the 10 cells"),
        ({"design": np.arange(10.0)[:, None]}, "constant"),
    ],
)
def test_fit_refuses_bad_input(change, message):
    good = {"counts": np.ones((10, 3)), "design": np.ones((10, 1)), "depth": np.ones(10)}
    with pytest.raises(InputError, match=message):
        fit(**good | change)


def test_draw_refuses_another_design():
    with pytest.raises(InputError, match="design has shape"):
        draw(flat_model([1, 2], 0.1), np.ones((5, 2)), np.ones(5))
