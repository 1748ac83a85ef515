from itertools import permutations

import numpy as np
import pytest
from scipy import integrate, sparse, stats
from truth import counts

import ptde
from ptde._compiled.jit import kernel
from ptde._compiled.packs import WIDTH, pack_of, rows_of
from ptde.stats.taustar.null import gene_margin, log_pvalue, time_law
from ptde.stats.taustar.spectrum import band_covariance
from ptde.stats.taustar.symmetric import find_eigenvalues
from ptde.stats.taustar.tail import log_tail
from ptde.stats.trend.tails import log_gamma_tail


@kernel
def tail(weights, variance, value):
    return log_tail(weights, variance, value)


@kernel
def limit_tail(value, law, lower):
    gene = gene_margin(lower)
    return log_pvalue(value, law, gene, band_covariance(gene.band_sizes))


@kernel
def fill_eigenvalues(matrix, values):
    find_eigenvalues(matrix, values, np.empty(len(values)))


@kernel
def fill_gamma_tails(scores, skewness, tails):
    for row in range(len(scores)):
        rows_of(tails)[row] = log_gamma_tail(rows_of(scores)[row], pack_of(skewness))


@pytest.mark.parametrize("size", [1, 2, 3, 4, 15, 95])
def test_eigenvalues_are_lapack_s(size):
    noise = np.random.default_rng(size).normal(size=(size, size))
    turn, steps = np.linalg.qr(noise)[0], np.arange(1.0, size + 1)
    repeated, falling = ((turn * values) @ turn.T for values in (steps // 3, steps**-4))
    for matrix in (noise + noise.T, repeated, falling, np.diag(-steps), np.ones((size, size))):
        expected, found = np.linalg.eigvalsh(matrix), np.empty(size)
        fill_eigenvalues(matrix, found)
        assert found == pytest.approx(expected, abs=1e-7 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("shape", "error"), [(0.01, 1e-6), (0.5, 1e-6), (6.0, 1e-6), (29.9, 1e-6), (200.0, 1e-4)]
)
def test_tail_of_a_gamma(shape, error):
    scores, found = np.linspace(-6, 30, 160).reshape(-1, WIDTH), np.empty((160 // WIDTH, WIDTH))
    fill_gamma_tails(scores, 2 / shape**0.5, found)
    assert found == pytest.approx(stats.gamma.logsf(shape + scores * shape**0.5, shape), abs=error)


@pytest.mark.parametrize("shape", [0.05, 0.5, 6, 29, 31, 4000])
def test_tail_of_a_gamma_at_any_depth(shape):
    pvalues = np.array([[0.7, 0.5, 0.05, 1e-2, 1e-4, 1e-10, 1e-50, 1e-200]])
    found = np.empty_like(pvalues)
    fill_gamma_tails((stats.gamma.isf(pvalues, shape) - shape) / shape**0.5, 2 / shape**0.5, found)
    assert found == pytest.approx(np.log(pvalues), abs=2e-3, rel=1e-4)


def lower_of(sizes):
    return np.append(0.0, np.cumsum(sizes))


@pytest.mark.parametrize("df", [1, 2, 7, 40])
@pytest.mark.parametrize("value", [1e-6, 0.3, 1.0, 5.0, 60.0, 1400.0])
def test_tail_of_a_chi_square(df, value):
    assert tail(np.ones(df), 0.0, value - df) == pytest.approx(
        stats.chi2.logsf(value, df), abs=1e-5
    )


def test_tail_beyond_the_smallest_float():
    value = 1e5
    assert tail(np.ones(1), 0.0, value - 1) == pytest.approx(
        np.log(2) + stats.norm.logsf(value**0.5), abs=1e-5
    )


@pytest.mark.parametrize("sd", [0.01, 0.5, 3.0])
@pytest.mark.parametrize("value", [-4.0, -1.02, -1.0, 0.0, 20.0])
def test_tail_with_a_normal_term(sd, value):
    def given_z(z):
        return 2 * stats.norm.pdf(z) * stats.norm.sf(value + 1 - z * z, scale=sd)

    expected = integrate.quad(
        given_z,
        0,
        12,
        points=np.sqrt(np.abs(value + 1 + sd * np.array([-5, 0, 5]))),
        epsabs=0,
        limit=200,
    )[0]
    assert tail(np.ones(1), sd**2, value) == pytest.approx(np.log(expected), abs=1e-5)


CONTINUOUS = np.ones(2_000_000)


@pytest.mark.parametrize(
    ("x", "y", "value", "expected"),  # from R TauStar 1.1.7
    [
        (CONTINUOUS, np.array([0.7, 0.2, 0.1]) * 1e9, 0.8, 0.044548),
        (np.full(4, 2.5e8), np.array([0.7, 0.2, 0.1]) * 1e9, 0.8, 0.038197),
        (CONTINUOUS, CONTINUOUS, 2.0, 0.012140),
    ],
)
def test_limit_law(x, y, value, expected):
    assert np.exp(limit_tail(value, time_law(lower_of(x)), lower_of(y))) == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize(
    ("x", "y"), [([1] * 7, [1] * 7), ([2, 1, 3, 1], [3, 2, 1, 1]), ([1] * 6, [4, 2])]
)
def test_variance_is_that_of_all_permutations(x, y):
    components = [time_law(lower_of(sizes)).components for sizes in (x, y)]
    x, y = (np.repeat(np.arange(len(sizes)), sizes) for sizes in (x, y))
    values = [len(x) * ptde.tau_star(x, order) for order in set(permutations(y))]
    assert np.mean(values) == pytest.approx(0, abs=1e-12)
    assert 32 * np.dot(*components) == pytest.approx(np.var(values))


N_GENES = 100_000


def sparse_genes(rng, n_cells, share):
    return sparse.random_array(
        (n_cells, N_GENES),
        density=share,
        format="csc",
        rng=rng,
        data_sampler=lambda size: rng.geometric(0.8, size),
    )


def common_genes(rng, n_cells):
    return counts(rng, np.broadcast_to(rng.uniform(1, 8, N_GENES), (n_cells, N_GENES)))


def groups(*sizes):
    return np.repeat(np.arange(len(sizes)), sizes)


def piled(n_cells, share):
    return np.maximum(np.arange(n_cells), share * n_cells)


# The last number is the least share of the nominal rate that must be found. Where only a few
# counts fall in the small groups, t* takes few values, and a valid p-value cannot be uniform.
@pytest.mark.parametrize(
    ("time", "share", "least"),
    [
        pytest.param(np.arange(40), None, 0.85, id="40 cells"),
        pytest.param(np.arange(1500), 0.01, 0.8, id="genes in 1% of 1,500 cells"),
        pytest.param(groups(1900, 100), 0.025, 0.2, id="two unequal time points, sparse genes"),
        pytest.param(groups(50, 900, 50), 0.05, 0.4, id="small end points, sparse genes"),
        pytest.param(groups(210, 60, 20, 10), None, 0.85, id="four unequal time points"),
        pytest.param(piled(1000, 0.9), 0.05, 0.3, id="piled, sparse genes"),
        pytest.param(piled(300, 0.7), None, 0.85, id="piled"),
    ],
)
def test_null_genes_are_calibrated(time, share, least):
    rng = np.random.default_rng(0)
    genes = common_genes(rng, len(time)) if share is None else sparse_genes(rng, len(time), share)
    pvalues = ptde.association_test(genes, time, depth=None).pvalue.dropna()
    assert len(pvalues) > 0.99 * N_GENES
    rates = {alpha: (pvalues < alpha).mean() / alpha for alpha in (0.05, 0.01, 0.001)}
    assert least <= rates[0.05] <= 1.15 and least <= rates[0.01] <= 1.25, rates
    assert least / 2 <= rates[0.001] <= 1.5, rates  # about 100 genes, or fewer, decide this one
    if share is None:
        # Chance alone gives about 0.003, and exceeds this once in 100,000 seeds.
        assert stats.kstest(pvalues, "uniform").statistic < 0.008


def test_two_vectors_give_the_matrix_result():
    rng = np.random.default_rng(2)
    x = rng.random(3000).round(2)
    y = rng.poisson(30 * x**2)
    test = ptde.tau_star_test(x, y)
    row = ptde.association_test(y[:, None], x, depth=None).iloc[0]
    assert test.statistic == pytest.approx(row.tau_star)
    assert (
        test.pvalue == 0
        and test.log10_pvalue == pytest.approx(row.log10_pvalue)
        and test.log10_pvalue < -400
    )
    assert ptde.tau_star_test(x, np.ones(3000)) == (0, 1, 0)
