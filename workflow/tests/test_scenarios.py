import anndata
import numpy as np
import pytest
from scipy import stats

from benchmark.data import reference
from benchmark.data.scenarios import simulate


def null_rate(adata, truth, cells=slice(None)):
    """Share of null genes whose mean differs between early and late cells at p < 0.05."""
    counts = adata.X[cells][:, ~truth["is_de"].to_numpy()].toarray()
    time = adata.obs["pseudotime"].to_numpy()[cells]
    late = time > np.median(time)
    return (stats.ttest_ind(counts[late], counts[~late]).pvalue < 0.05).mean()


def test_the_default_is_the_papers_scenario():
    adata, truth = simulate(n_cells=1000, n_genes=2000, seed=0)
    assert (adata.X.format, adata.X.dtype) == ("csr", np.float32)
    assert adata.X.nnz / 2e6 == pytest.approx(0.27, abs=0.015)
    assert truth["is_de"].sum() == 400
    assert truth.index.equals(adata.var_names)


def test_nothing_in_the_data_tells_the_truth():
    adata, truth = simulate(n_cells=50, n_genes=2000, seed=0)
    assert list(adata.obs) == ["pseudotime"]
    assert not list(adata.var)
    assert not adata.uns
    assert stats.kstest(np.flatnonzero(truth["is_de"]) / 2000, "uniform").pvalue > 0.001


def test_the_seed_decides_the_data():
    first, again, other = (simulate(n_cells=50, n_genes=30, seed=s)[0].X for s in (1, 1, 2))
    assert (first != again).nnz == 0
    assert (first != other).nnz > 0


@pytest.mark.parametrize(
    "settings", [{}, {"fold_change": [2, 12]}, {"time_points": 4}, {"batches": 3}]
)
def test_null_genes_ignore_time(settings):
    # Depth and batch are common to all genes, so a chance imbalance moves a replicate's rate.
    rates = [
        null_rate(*simulate(n_cells=3000, n_genes=300, seed=seed, **settings)) for seed in range(8)
    ]
    assert 0.03 < np.mean(rates) < 0.075


def test_a_confounded_batch_is_all_that_links_null_genes_to_time():
    adata, truth = simulate(n_cells=6000, n_genes=500, seed=0, batches=3, batch_confounding=0.7)
    batch = adata.obs["batch"].cat.codes.to_numpy()
    assert null_rate(adata, truth) > 0.3
    assert np.mean([null_rate(adata, truth, batch == code) for code in range(3)]) < 0.08


def test_depth_drifts_by_the_factor_asked_for():
    adata, _ = simulate(n_cells=4000, n_genes=300, seed=0, de_fraction=0, depth_drift=2)
    line = stats.linregress(adata.obs["pseudotime"], np.log2(adata.X.toarray().sum(axis=1)))
    assert line.slope == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("settings", [{"fold_change": [2, 12]}, {"effect": 0.3}])
def test_de_genes_change_as_much_as_the_truth_says(settings):
    adata, truth = simulate(n_cells=30_000, n_genes=100, seed=0, time_points=3, **settings)
    means = adata.to_df().groupby(adata.obs["pseudotime"]).mean()
    assert len(means) == 3
    np.testing.assert_allclose(means.max() / means.min(), truth["fold_change"], rtol=0.3)
    if "fold_change" in settings:
        assert truth.loc[truth["is_de"], "fold_change"].between(2, 12).all()


def test_without_a_trajectory_only_the_copula_links_genes():
    def largest_eigenvalue(correlated):
        adata, truth = simulate(
            n_cells=4000, n_genes=400, seed=0, trajectory=False, correlated=correlated
        )
        assert not truth["is_de"].any()
        counts = adata.X.toarray()
        shares = counts / counts.sum(axis=1, keepdims=True)
        return np.linalg.eigvalsh(np.corrcoef(shares.T))[-1]

    noise = (1 + np.sqrt(400 / 4000)) ** 2
    assert largest_eigenvalue(False) < 1.1 * noise < largest_eigenvalue(True)


def test_a_reference_passes_on_its_genes():
    source, _ = simulate(n_cells=400, n_genes=60, seed=0, fold_change=[8, 12])
    source.X *= 3
    source.obs["pseudotime"] = 5 + 30 * source.obs["pseudotime"] ** 2
    adata, truth = simulate(n_cells=2000, n_genes=60, seed=1, reference=source)
    assert adata.X.mean() == pytest.approx(source.X.mean(), rel=0.25)
    assert truth.loc[truth["is_de"], "fold_change"].median() > 5


def test_the_profile_is_what_its_command_gives(real_data):
    pancreas = anndata.read_h5ad(real_data / "pancreas_15958genes.h5ad")
    fitted, stored = (
        reference.sample(pancreas, "pseudotime_lineage1").fit(),
        reference.read_profile(),
    )
    np.testing.assert_allclose(stored.model.coefficients, fitted.model.coefficients, atol=0.02)
    np.testing.assert_allclose(stored.log_depth_quantiles, fitted.log_depth_quantiles, atol=0.002)


@pytest.mark.parametrize(
    "settings",
    [
        {"de_fraction": 20},
        {"depth_drift": 0},
        {"fold_change": [12]},
        {"batch_confounding": 0.5},
        {"depth_drift": 2, "trajectory": False},
    ],
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        simulate(n_cells=10, n_genes=10, seed=0, **settings)
