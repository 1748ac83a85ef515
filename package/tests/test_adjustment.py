import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from truth import assert_same, counts, log_normalised, trajectory

import ptde
from ptde._compiled.workers import Workers
from ptde.design.adjustment import Adjustment
from ptde.design.strata import hash_names
from ptde.inputs.lineages import Lineage
from ptde.inputs.variables import Variable


def null_rate(result, adata):
    return (result.pvalue[~adata.var.changes].dropna() < 0.05).mean()


@pytest.mark.parametrize("n_cells", [400, 5000])
@pytest.mark.parametrize("time_points", [0, 5])
@pytest.mark.parametrize("batches", [0, 4])
def test_flat_genes_stay_flat_under_drift(n_cells, time_points, batches):
    options, false_shares = {"drift": 2, "batches": batches, "time_points": time_points}, []
    for seed in range(10 if n_cells < 1000 else 3):  # one replicate varies by about 0.014
        adata = trajectory(n_cells, 2000, n_changing=400, seed=seed, **options)
        result = ptde.association_test(adata, "time", covariates="batch" if batches else None)
        found, flat = result.qvalue < 0.05, ~adata.var.changes
        assert 0.03 <= null_rate(result, adata) <= 0.07 and found.sum() > 100
        assert abs(result.tau_star[flat].mean()) < 0.1 * result.tau_star[flat].std()
        false_shares.append(flat[found].mean())
    assert np.mean(false_shares) <= 0.06
    assert null_rate(ptde.association_test(adata, "time", depth=None), adata) > 0.4


@pytest.mark.parametrize("n_rising", [100, 210])
def test_one_sided_change_does_not_drag_the_flat_genes(n_rising):
    rng = np.random.default_rng(0)
    time = rng.random(20_000)
    means = np.outer(rng.lognormal(0, 0.3, 20_000), rng.lognormal(0, 1, 500))
    means[:, :n_rising] *= 8 ** (time[:, None] - 0.5)
    matrix = counts(rng, means)
    assert (ptde.association_test(matrix, time).pvalue[n_rising:] < 0.05).mean() < 0.08
    assert (
        ptde.association_test(matrix, time, depth=matrix.sum(axis=1)).pvalue[n_rising:] < 0.05
    ).mean() > 0.5


def test_a_gene_program_does_not_leak_into_depth():
    rng = np.random.default_rng(0)
    time = rng.random(20_000)
    means = np.outer(rng.lognormal(0, 0.3, 20_000) * 2**time, rng.lognormal(0, 1, 500))
    means[:, :150] *= rng.lognormal(0, 0.25, (20_000, 1))
    matrix = counts(rng, means)
    assert (ptde.association_test(matrix, time).pvalue < 0.05).mean() < 0.1


@pytest.mark.parametrize(("fold", "time_points"), [(1.8, 0), (1.6, 0), (1.6, 3)])
def test_power_without_confounding(fold, time_points):
    adata = trajectory(1000, 2000, n_changing=1000, fold=fold, time_points=time_points)
    adjusted, plain = (
        (ptde.association_test(adata, "time", depth=depth).qvalue[adata.var.changes] < 0.05).mean()
        for depth in ("auto", None)
    )
    assert 0.3 < plain < 0.9 and adjusted > plain


@pytest.mark.parametrize("options", [{"drift": 3, "batches": 2}, {"time_points": 3}])
def test_pvalues_match_permutation_within_strata(options):
    adata = trajectory(150, 12, n_changing=4, fold=2, seed=3, **options)
    if "batch" not in adata.obs:
        adata.obs["batch"] = pd.Categorical(np.arange(150) % 2)
    result = ptde.association_test(adata, "time", depth=None, covariates="batch")
    result = result.dropna(subset="pvalue")
    adjustment = Adjustment(
        Lineage("time", np.arange(150), adata.obs.time.to_numpy()),
        [Variable("batch", adata.obs.batch.cat.codes.to_numpy(), tuple(adata.obs.batch.unique()))],
        hash_names(adata.obs_names, Workers()),
    )
    design = adjustment.arrange().order
    assert (design.tie_sizes.max() > 1) == ("time_points" in options)
    times = np.repeat(np.arange(len(design.tie_sizes)), design.tie_sizes)
    rng, n_draws = np.random.default_rng(0), 10_000
    shuffles = np.tile(np.arange(150)[:, None], n_draws + 1)  # the first is the data itself
    for stratum in np.unique(design.strata):
        inside = design.strata == stratum
        shuffles[inside, 1:] = rng.permuted(shuffles[inside, 1:], axis=0)
    assert len(result) >= 10
    for gene, row in result.iterrows():
        values = adata[design.cells, gene].X.toarray().ravel()
        observed, *null = ptde.association_test(values[shuffles], times, depth=None).tau_star
        expected = np.mean(null >= np.float64(observed))
        assert row.pvalue == pytest.approx(expected, rel=0.15, abs=0.005), gene
        assert row.tau_star == pytest.approx(observed - np.mean(null), abs=0.15 * np.std(null)), (
            gene
        )


@pytest.mark.parametrize("log", [np.log1p, lambda x: np.log2(1 + x), lambda x: x])
def test_normalised_values_give_the_result_of_their_counts(log):
    adata = trajectory(500, drift=2, n_changing=50)
    result = ptde.association_test(log_normalised(adata, log), "time")
    assert_same(result, ptde.association_test(adata, "time"))
    assert result.attrs["ptde"]["scale"].startswith("normalised counts")


@pytest.mark.parametrize("batch_size", [3, 8, 30])
def test_many_tiny_batches(batch_size):
    adata = trajectory(1200, 2000, drift=2, batches=1200 // batch_size)
    assert (
        0.03 <= null_rate(ptde.association_test(adata, "time", covariates="batch"), adata) <= 0.07
    )


@pytest.mark.parametrize("covariate", ["batch", "noise"])
def test_steep_drift_with_small_batches_or_an_idle_covariate(covariate):
    rng = np.random.default_rng(0)
    time = rng.random(1200)
    depth = rng.lognormal(0, 0.15 + 0.3 * time) * 12 ** (time**2)
    matrix = rng.poisson(np.outer(depth, rng.lognormal(0, 1, 1500)))
    values = rng.integers(30, size=1200).astype(str) if covariate == "batch" else rng.random(1200)
    result = ptde.association_test(matrix, time, covariates=values)
    assert 0.02 < (result.pvalue < 0.05).mean() < 0.07 and (result.qvalue < 0.05).sum() <= 1
    assert abs(result.log2_fold_change.median()) < 0.05


def test_depth_that_drifts_in_one_batch_only():
    rng = np.random.default_rng(0)
    time, batch = rng.random(1000), rng.integers(4, size=1000)
    depth = rng.lognormal(0, 0.35, 1000) * np.where(batch == 0, 5.0, 1.0) ** time
    matrix = counts(rng, np.outer(depth, rng.lognormal(0, 1, 2000)))
    result = ptde.association_test(matrix, time, covariates=batch.astype(str))
    assert (result[["pvalue", "tau_star_pvalue"]] < 0.05).mean().between(0.03, 0.07).all()


@pytest.mark.parametrize("n_batches", [2, 40])
def test_batches_that_differ_in_genes_and_in_drift(n_batches):
    rng = np.random.default_rng(0)
    time, batch = rng.random(20_000), rng.integers(n_batches, size=20_000)
    depth = rng.lognormal(0, 0.3, 20_000) * np.where(batch % 2, 3.0, 1.0) ** time
    means = np.outer(depth, rng.lognormal(0, 1, 500)) * rng.lognormal(0, 0.5, (2, 500))[batch % 2]
    means[:, :100] *= 4 ** (time[:, None] - 0.5)
    result = ptde.association_test(counts(rng, means), time, covariates=batch.astype(str))
    assert 0.02 < (result.pvalue[100:] < 0.05).mean() < 0.08 and (result.qvalue[:100] < 0.05).all()


def test_a_selection_of_genes_is_its_own_reference():
    adata = trajectory(10_000, 1000, drift=2, n_changing=300)
    rising = adata[:, :300].X.T @ (adata.obs.time - 0.5) > 0
    adata = adata[:, np.append(rising, np.ones(700, bool))].copy()
    adata.obs["total_counts"] = np.asarray(adata.X.sum(axis=1)).ravel()
    flat = ptde.association_test(adata[:, -250:], "time")
    assert (flat.pvalue < 0.05).mean() < 0.08


def test_cells_that_cannot_be_compared_are_left_out(caplog):
    adata = trajectory(300, batches=2)
    adata.obs["batch"] = ["alone", "pair", "pair", *["one time"] * 7, *adata.obs.batch[10:]]
    adata.obs.iloc[3:10, 0] = 0.5
    result = ptde.association_test(adata, "time", covariates="batch")
    assert_same(result, ptde.association_test(adata[10:], "time", covariates="batch"))
    assert "left out 10 cells" in caplog.text


@pytest.mark.parametrize("depth", [None, "auto"])
def test_several_continuous_covariates(depth):
    rng = np.random.default_rng(0)
    time = rng.random(3000)
    first, second = time + rng.normal(0, 0.4, (2, 3000))
    matrix = counts(
        rng,
        np.exp(
            np.outer(first, rng.normal(0, 0.5, 1500)) + np.outer(second, rng.normal(0, 0.5, 1500))
        ),
    )

    def rate(covariates):
        result = ptde.association_test(matrix, time, depth=depth, covariates=covariates)
        return (result.pvalue < 0.05).mean()

    assert 0.025 <= rate([first, second]) <= 0.07
    assert rate(first) > 0.5


def test_a_covariate_that_nearly_determines_time_gets_a_warning(caplog):
    adata = trajectory(600, batches=3)
    ptde.association_test(adata, "time", covariates="batch")
    assert "little power" not in caplog.text
    ptde.association_test(adata, "time", covariates=pd.qcut(adata.obs.time, 10).astype(str))
    assert "little power" in caplog.text


def test_a_label_for_every_cell_is_refused():
    adata = trajectory(100)
    with pytest.raises(ptde.InputError, match="no 3 cells share a value"):
        ptde.association_test(adata, "time", covariates=adata.obs_names.to_series())


@pytest.mark.parametrize("depth", [None, "auto"])
def test_a_gene_that_only_marks_a_batch_has_a_status(depth):
    adata = trajectory(200, batches=2)
    matrix = np.column_stack([adata.obs.batch == "b0", adata.X.toarray()])
    result = ptde.association_test(matrix, adata.obs.time, depth=depth, covariates=adata.obs.batch)
    assert result.status[0] == "explained_by_covariates" and np.isnan(result.pvalue[0])


def test_the_adjustment_is_recorded():
    record = ptde.association_test(trajectory(200, batches=2), "time", covariates="batch").attrs[
        "ptde"
    ]
    assert (record["depth"], record["covariates"]) == ("counts of all genes", ["batch"])


@pytest.mark.parametrize("key", ["total_counts", "n_counts", "nCount_RNA"])
def test_a_small_panel_uses_the_total_in_obs(key, caplog):
    adata = trajectory(300, drift=2)
    adata.obs[key] = np.asarray(adata.X.sum(axis=1)).ravel()
    assert_same(
        ptde.association_test(adata[:, :30], "time"),
        ptde.association_test(adata[:, :30], "time", depth=key),
    )
    assert key in caplog.text
    with pytest.raises(ptde.InputError, match=r"only 30 expressed genes.*`layer`.*`depth`"):
        ptde.association_test(adata.X[:, :30], adata.obs.time)


@pytest.mark.parametrize(
    ("name", "key"),
    [("paul15_3004genes", "pseudotime_lineage1"), ("pancreas_15958genes", "pseudotime_lineage1")],
)
@pytest.mark.parametrize("beside_real_genes", [False, True])
def test_flat_genes_planted_in_real_cells(real_data, name, key, beside_real_genes):
    adata = anndata.read_h5ad(real_data / f"{name}.h5ad")
    rng, totals = np.random.default_rng(0), np.asarray(adata.X.sum(axis=1)).ravel()
    means = rng.choice(np.asarray(adata.X.mean(axis=0)).ravel(), 1000)
    matrix = sparse.csr_matrix(rng.poisson(np.outer(totals / totals.mean(), means)))
    if beside_real_genes:
        matrix = sparse.hstack([matrix, adata.X], format="csr")
    default, plain = (
        ptde.association_test(matrix, adata.obs[key], genes=range(1000), depth=depth)
        for depth in ("auto", None)
    )
    assert (default.qvalue < 0.05).mean() <= 0.01 and (plain.qvalue < 0.05).mean() > 0.2
    assert 0.02 < (default.pvalue < 0.05).mean() < 0.08


def test_covariates_of_small_whole_numbers_never_drop_most_cells():
    rng, adata = np.random.default_rng(0), trajectory(3000, 100)
    amounts = [np.rint(rng.normal(0, spread, 3000)) for spread in (3, 6, 7)]
    assert ptde.association_test(adata, "time", covariates=amounts).n_cells.iloc[0] > 2900
    with pytest.raises(ptde.InputError, match=r"most cells share.*astype\(float\)"):
        ptde.association_test(adata, "time", covariates=[each.astype(int) for each in amounts])
