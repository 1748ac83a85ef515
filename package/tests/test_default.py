"""The default test's parts against their definitions, and the whole against planted truth."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from truth import assert_same, counts, first_component, trajectory

import ptde
from ptde.design.timeline import make_timeline
from ptde.matrix.blocks import Block
from ptde.stats.combine import Combination, correlated_null, nested_null
from ptde.stats.shared.overfit import variance_bounds
from ptde.stats.thinning import Thinning

PVALUES = ["pvalue", "trend_pvalue", "tau_star_pvalue"]


def with_background(genes, rng):
    """Beside flat genes from which depth is read."""
    flat = counts(rng, np.tile(rng.lognormal(0, 1, 200), (genes.shape[0], 1)))
    return sparse.hstack([sparse.csr_matrix(genes), sparse.csr_matrix(flat)], format="csr")


def fdr_and_power(result, changes):
    found = (result.qvalue < 0.05).to_numpy()
    return (found & ~changes).sum() / max(found.sum(), 1), found[changes].mean()


def test_a_combination_is_uniform_under_the_null():
    rng, sizes = np.random.default_rng(0), np.array([1, 2, 4, 8, 12])
    squares = (rng.normal(size=(12, 200_000)) ** 2).cumsum(axis=0)[sizes - 1]
    nested = np.vstack([stats.chi2.sf(squares, sizes[:, None]), 2 * rng.random(200_000)])
    pair = stats.norm.sf(rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 200_000).T)
    for parts, null, weights, caps in (
        (nested, nested_null(tuple(sizes), (0.5,)), [5, 1, 1, 2, 3, 3], [1, 1, 1, 1, 1, 0.01]),
        (pair, correlated_null(2, 0.6), [1, 4], [1, 0.03]),
    ):
        pvalues = np.exp(Combination(null, weights, caps)(np.log(parts)))
        assert stats.kstest(pvalues, "uniform").statistic < 0.006
        for level in (0.05, 0.01, 0.001):
            assert (pvalues < level).mean() == pytest.approx(level, rel=0.2)


def test_a_combination_in_the_far_tail_and_with_missing_parts():
    combine = Combination(correlated_null(2, 0.5), [0.25, 0.75])
    assert combine([[-5000.0], [0.0]]) == pytest.approx(-5000 + np.log(4))
    assert combine([[-6.0], [0.0]]) == pytest.approx(combine([[-6.0], [-0.7]]), abs=0.02)
    assert combine([[np.nan], [-3.0]]) == pytest.approx(-3)
    assert np.isnan(combine([[np.nan], [np.nan]]))


@pytest.mark.parametrize("design", [{}, {"drift": 3}, {"batches": 3}, {"time_points": 5}])
def test_null_pvalues_are_uniform(design):
    adata = trajectory(400, n_genes=10_000, n_changing=0, **design)
    result = ptde.association_test(adata, "time", covariates=adata.obs.get("batch"), min_cells=50)
    assert stats.kstest(result.pvalue.dropna(), "uniform").statistic < 0.025


def test_thinning_is_binomial():
    n, rng = 60_000, np.random.default_rng(0)
    hashes = rng.integers(2**64, size=n, dtype=np.uint64)
    timeline = make_timeline(rng.random(n), np.zeros(n, np.int32), np.empty((n, 0)), hashes)
    sizes = np.array([1, 8, 9, 50], np.float32)
    entries = (np.arange(n) << 32 | sizes.view(np.uint32)[:, None]).ravel()
    starts = n * np.arange(4)
    block = Block(np.arange(4), starts, starts + n, entries, np.empty(0))
    thinned, kept = Thinning(timeline, np.full(n, 0.613), None, hashes[:4])(block), np.zeros((4, n))
    for gene, size in enumerate(sizes):
        own = thinned.entries[thinned.starts[gene] : thinned.ends[gene]]
        kept[gene, own >> 32] = own.astype(np.uint32).view(np.float32)
        levels = np.arange(size + 1)
        found = (kept[gene, :, None] <= levels).mean(axis=0)
        assert np.abs(found - stats.binom.cdf(levels, size, 0.613)).max() < 2 / np.sqrt(n)
    assert np.abs(np.corrcoef(kept) - np.eye(4)).max() < 4 / np.sqrt(n)


def test_nothing_is_thinned_without_drift():
    adata = trajectory(800, n_changing=40, seed=1)
    default, plain = (
        ptde.association_test(adata, "time", depth=d, inferred=False) for d in ("auto", None)
    )
    assert default.attrs["ptde"]["depth_drift"] == [1]
    np.testing.assert_allclose(default.tau_star_pvalue, plain.pvalue, rtol=1e-8)
    assert plain.trend_pvalue.isna().all() and plain.tau_star_pvalue.equals(plain.pvalue)


@pytest.mark.parametrize(
    ("times", "n_detected", "least"),
    [
        (np.arange(40), None, 0.7),
        (np.arange(600), 5, 0.6),
        (np.maximum(np.arange(500), 450), 25, 0.6),
        (np.repeat(np.arange(3), [400, 80, 20]), None, 0.7),
    ],
)
def test_null_genes_are_rejected_at_the_stated_rate(times, n_detected, least):
    rng, shape = np.random.default_rng(0), (len(times), 20_000)
    if n_detected is None:
        genes = counts(rng, np.tile(rng.uniform(1, 8, shape[1]), (shape[0], 1)))
    else:
        genes = sparse.random_array(shape, density=n_detected / shape[0], format="csr", rng=rng)
        genes.data = rng.geometric(0.8, genes.nnz).astype(float)
    pvalues = ptde.association_test(with_background(genes, rng), times).pvalue.dropna()
    assert least <= (pvalues < 0.05).mean() / 0.05 <= 1.15
    assert (pvalues < 0.01).mean() / 0.01 <= 1.3 and (pvalues < 0.001).mean() / 0.001 <= 2


@pytest.mark.parametrize("as_batches", [False, True])
def test_rare_genes_within_strata(as_batches):
    rng = np.random.default_rng(0)
    covariate = np.arange(500) + rng.normal(0, 120, 500)
    covariate = pd.qcut(covariate, 4).astype(str) if as_batches else covariate
    genes = sparse.random_array((500, 20_000), density=0.012, format="csr", rng=rng).ceil()
    result = ptde.association_test(
        with_background(genes, rng), np.arange(500), covariates=covariate
    )
    pvalues = result.pvalue.dropna()
    assert 0.02 < (pvalues < 0.05).mean() < 0.0575 and (pvalues < 0.001).mean() < 0.002


def test_each_part_finds_its_own_kind_of_change():
    rng = np.random.default_rng(0)
    time = rng.random(2000)
    pulse = rng.poisson(np.where(abs(time - 0.5) < 0.015, 8, 2))
    spread = counts(rng, np.full(2000, 6.0), size=4 * 0.08**time)
    result = ptde.association_test(with_background(np.c_[pulse, spread], rng), time)
    assert (result.qvalue[:2] < 1e-6).all()
    assert result.trend_pvalue[0] < 1e-20 and result.tau_star_pvalue[0] > 1e-4
    assert result.trend_pvalue[1] > 1e-2 and result.tau_star_pvalue[1] < 1e-8


def test_a_drift_in_the_depth_of_cells_that_differ_in_size():
    """Among cells of one depth, the late ones are then the small type."""
    rng = np.random.default_rng(0)
    time, is_large = rng.random(6000), rng.random(6000) < 0.5
    profiles = rng.lognormal(0, 1, 500) * rng.lognormal(0, 0.4, (2, 500)) * [[1], [2.5]]
    matrix = counts(rng, profiles[is_large * 1] * 3 ** time[:, None])
    result = ptde.association_test(matrix, time, inferred=False)
    assert ((result[PVALUES] < 0.05).mean() < 0.09).all()
    assert result.attrs["ptde"]["depth_drift"][0] == pytest.approx(3, rel=0.15)


def test_a_shallow_panel_in_many_cells():
    rng, n = np.random.default_rng(0), 100_000
    cells = np.repeat(np.arange(n), rng.poisson(rng.lognormal(np.log(30), 0.35, n)))
    genes = rng.choice(300, len(cells), p=rng.dirichlet(np.full(300, 2)))
    matrix = sparse.csr_matrix((np.ones(len(cells)), (cells, genes)))
    assert 0.02 < (ptde.association_test(matrix, rng.random(n)).pvalue < 0.05).mean() < 0.09


def program_along(explained, seed=0, n_changing=150):
    """A trajectory, and a program of other genes with that share of its variance along time."""
    rng = np.random.default_rng(seed)
    time, members = rng.random(8000), np.arange(800) >= 400
    activity = np.sqrt(explained * 12) * (time - 0.5) + np.sqrt(1 - explained) * rng.normal(
        size=8000
    )
    slopes = (np.arange(800) < n_changing) * rng.choice([-3, 3], 800)
    logs = np.outer(time - 0.5, slopes) + np.outer(activity, members * rng.normal(0, 0.3, 800))
    return counts(rng, np.exp(logs + rng.normal(0, 1, 800)), size=8), time, slopes != 0, members


def test_leak_is_taken_out_unless_time_was_measured():
    matrix, time, changes, members = program_along(0.06)
    result = ptde.association_test(matrix, time)
    fdr, power = fdr_and_power(result, changes)
    assert fdr < 0.08 and power == 1
    assert ((result[PVALUES][members] < 0.05).mean() < 0.09).all()
    assert result.attrs["ptde"]["leak"][0] == pytest.approx(0.06, abs=0.015)
    measured = ptde.association_test(matrix, time, inferred=False)
    assert (measured.qvalue[members] < 0.05).mean() > 0.4
    assert np.isnan(measured.attrs["ptde"]["leak"][0])
    assert measured.pvalue_uncorrected.equals(measured.pvalue)
    assert measured.attrs["ptde"]["n_removed"] == [0] and not measured.attrs["ptde"]["notices"]


def test_what_the_corrections_remove_is_shown():
    matrix, time, _, members = program_along(0.3)
    result, measured = (ptde.association_test(matrix, time, inferred=i) for i in (True, False))
    assert (result.qvalue[members] < 0.05).mean() < 0.1
    would_be = stats.false_discovery_control(result.pvalue_uncorrected) < 0.05
    assert (would_be == (measured.qvalue < 0.05)).mean() > 0.95
    n_removed = (would_be & (result.qvalue >= 0.05)).sum()
    assert result.attrs["ptde"]["n_removed"] == [n_removed] and n_removed > 250
    assert f"{n_removed} of {would_be.sum()} genes" in result.attrs["ptde"]["notices"][0]


def test_the_number_of_distinct_times_makes_no_cliff():
    matrix, time, _, members = program_along(0.06)
    for n_times in (6, 20, 21):
        result = ptde.association_test(matrix, np.floor(n_times * time))
        assert (result.qvalue[members] < 0.05).mean() < 0.05
        assert result.attrs["ptde"]["leak"][0] == pytest.approx(0.06, abs=0.015)


def test_a_time_that_the_counts_do_not_predict_is_not_corrected():
    matrix, time, _, members = program_along(0.08, n_changing=0)
    result, measured = (ptde.association_test(matrix, time, inferred=i) for i in (True, False))
    assert result.pvalue.equals(measured.pvalue) and (result.qvalue[members] < 0.05).mean() > 0.4


def test_a_time_inferred_from_the_noise_of_a_panel():
    rng = np.random.default_rng(0)
    matrix = counts(rng, np.tile(rng.lognormal(0, 1, 300), (3000, 1)))
    result = ptde.association_test(matrix, first_component(matrix))
    assert (result.qvalue < 0.05).sum() <= 3 and result.attrs["ptde"]["n_removed"][0] > 50


@pytest.mark.parametrize("spike", [1.0, 4.0])
def test_the_bound_is_the_variance_of_flat_genes_along_a_principal_component(spike):
    rng, n, p = np.random.default_rng(0), 6000, 600
    values = rng.normal(size=(n, p))
    values[:, :20] += np.sqrt(spike / 20) * rng.normal(size=(n, 1))
    eigenvalues, vectors = np.linalg.eigh(values.T @ values / n)
    squared_scores = n * eigenvalues[-1] * vectors[20:, -1] ** 2
    assert variance_bounds(eigenvalues[-1], p / n) == pytest.approx(squared_scores.mean(), rel=0.2)


@pytest.mark.parametrize(("explained", "n_changing"), [(0.7, 150), (0.25, 0)])
def test_a_program_that_follows_time_is_kept(explained, n_changing):
    matrix, time, _, members = program_along(explained, n_changing=n_changing)
    default, measured = (ptde.association_test(matrix, time, inferred=i) for i in (True, False))
    assert (default.qvalue[members] < 0.05).sum() >= 0.98 * (measured.qvalue[members] < 0.05).sum()


@pytest.mark.parametrize("options", [{}, {"batches": 3}, {"time_points": 4}])
def test_the_direction_of_time_and_the_genes_asked_for_change_nothing(options):
    adata = trajectory(700, drift=3, n_changing=60, **options)
    covariates = "batch" if "batch" in adata.obs else None
    result = ptde.association_test(adata, "time", covariates=covariates)[PVALUES]
    backwards = ptde.association_test(adata, np.exp(-adata.obs.time), covariates=covariates)
    assert_same(backwards[PVALUES], result)
    genes = ["gene300", "gene7"]
    few = ptde.association_test(adata, "time", covariates=covariates, genes=genes)
    assert_same(few[PVALUES], result.loc[genes])


def test_a_given_depth_stands_as_it_is():
    rng = np.random.default_rng(0)
    time, spike_ins = rng.random(1000), rng.lognormal(0, 0.4, 1000)
    matrix = counts(rng, np.outer(spike_ins * 2**time, rng.lognormal(1, 0.5, 200)))
    given = ptde.association_test(matrix, time, depth=spike_ins)
    assert (given.qvalue < 0.05).all() and (given.log2_fold_change > 0).all()
    assert not (ptde.association_test(matrix, time).qvalue < 0.05).any()


@pytest.mark.parametrize("transform", [np.log, np.square, stats.rankdata, stats.zscore])
def test_a_depth_that_counts_do_not_follow_is_refused(transform):
    adata = trajectory(1000, drift=2)
    totals = np.asarray(adata.X.sum(axis=1)).ravel()
    with pytest.raises(ptde.InputError, match="proportional to"):
        ptde.association_test(adata, "time", depth=transform(totals))


def test_known_genes_of_the_pancreas(real_data):
    adata = anndata.read_h5ad(real_data / "pancreas_15958genes.h5ad")
    first, third = (ptde.association_test(adata, f"pseudotime_lineage{k}").qvalue for k in (1, 3))
    assert (first[["Dll1", "Epb42", "Notum", "Nkd1", "Nptx2", "Neurog3"]] < 1e-6).all()
    assert first["Ins2"] < 0.05 and third["Sst"] < 1e-6


def test_the_leak_correction_spares_real_differentiation(real_data):
    adata = anndata.read_h5ad(real_data / "paul15_3004genes.h5ad")
    default, measured = (
        ptde.association_test(adata, "pseudotime_lineage2", inferred=i).qvalue
        for i in (True, False)
    )
    assert default["Gypa"] < 1e-10 and (default < 0.05).sum() > 0.9 * (measured < 0.05).sum()


def test_empty_cells_are_left_out():
    adata = trajectory(800, n_changing=20)
    is_late = (adata.obs.time > 0.85).to_numpy()
    expected = ptde.association_test(adata[~is_late], "time")
    adata.X = sparse.csr_matrix(adata.X.multiply(~is_late[:, None]), dtype=np.float32)
    result = ptde.association_test(adata, "time")
    assert (result.n_cells == (~is_late).sum()).all()
    assert np.log(result.pvalue).corr(np.log(expected.pvalue)) > 0.999
    assert "no counts" in result.attrs["ptde"]["notices"][0]
    assert len(ptde.modules(adata, "time", result=result)) == (result.qvalue < 0.05).sum()


def test_a_stretch_of_nearly_empty_cells():
    rng = np.random.default_rng(0)
    time = rng.random(800)
    matrix = rng.poisson(np.outer(np.where(time > 0.85, 0.003, 1), rng.lognormal(0, 1, 1000)))
    assert 0.02 < (ptde.association_test(matrix, time).pvalue < 0.05).mean() < 0.07


def test_a_stored_table_keeps_its_record():
    adata = trajectory(300, n_changing=40)
    adata.obs["other"] = adata.obs.time.to_numpy()[::-1]
    ptde.association_test(adata, "time", key_added="de")
    with pytest.raises(ptde.InputError, match="is a test of 'time'"):
        ptde.modules(adata, "other", result=adata.uns["de"]["result"])
