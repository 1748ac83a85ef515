"""Whatever the values are, the default gives a valid result or an error with the way out."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, read_h5ad
from scipy import sparse, spatial
from truth import assert_same, trajectory

import ptde
from ptde import InputError, association_test
from ptde._compiled.workers import Workers
from ptde.inputs.counts import open_dataset
from ptde.inputs.dataset import as_dataset

TESTED = ["pvalue", "n_detected", "status"]


@pytest.fixture(scope="module")
def raw():
    return trajectory(1500, 500, drift=2.5, n_changing=80)


@pytest.fixture(scope="module")
def of_counts(raw):
    return association_test(raw, "time")


def holding(raw, change):
    values = change(raw.X.toarray().astype(np.float64))
    return AnnData(sparse.csr_matrix(values, dtype=np.float32), obs=raw.obs, var=raw.var)


def scale_of(data):
    with open_dataset(as_dataset(data), Workers(1)) as (_, _, scale):
        return scale


def per(total, x):
    return total * x / x.sum(axis=1, keepdims=True)


def logs(x):
    return np.log1p(per(1e4, x))


def less_ambient(x):
    return np.maximum(x - 0.05 * np.outer(x.sum(axis=1), x.sum(axis=0) / x.sum()), 0)


def reads(x):
    return np.rint(np.random.default_rng(0).gamma(1.5 * x, 25))


def tpm(x):
    return per(1e6, reads(x) / np.random.default_rng(1).lognormal(0, 0.6, x.shape[1]))


def pearson_residuals(x, totals=None):
    """With `totals`, the counts that would give those residuals in cells of that size."""
    shares = x.sum(axis=0) / x.sum()
    own = np.outer(x.sum(axis=1), shares)
    residuals = (x - own) / np.sqrt(own + own**2 / 3)
    if totals is None:
        return residuals
    target = totals * shares
    return np.rint(target + residuals * np.sqrt(target + target**2 / 3)).clip(0)


def corrected(x):
    return pearson_residuals(x, np.median(x.sum(axis=1)))


def downsampled(x):
    rng = np.random.default_rng(0)
    return [rng.multivariate_hypergeometric(row, min(row.sum(), 300)) for row in x.astype(int)]


def neighbours_mean(x, k):
    centred = logs(x) - logs(x).mean(axis=0)
    scores = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -5:]
    return per(1e4, x)[spatial.KDTree(scores).query(scores, k)[1]].mean(axis=1)


EXACT = {
    "normalised counts, linear": lambda x: per(1e6, x),
    "normalised counts, log1p": logs,
    "normalised counts, log2(1 + x)": lambda x: np.log2(1 + per(1, x) * 900),
    "normalised counts, log10(1 + x)": lambda x: np.log10(1 + per(1e4, x)),
    "log1p of counts": np.log1p,
    "counts": lambda x: x + np.random.default_rng(0).choice([0] * 999 + [1e-8, -1e-8], x.shape),
}
NEARLY = [
    ("counts", lambda x: x - 0.5 * (x > 0) * (np.random.default_rng(0).random(x.shape) < 5e-4)),
    ("fractional counts", less_ambient),
    ("fractional counts", lambda x: np.minimum(x, 19) * np.linspace(0.9, 1, x.shape[1])),
    ("fractional counts", lambda x: x / np.where(np.arange(x.shape[1]) % 250, 1, 2)),
    ("normalised counts, log1p", lambda x: logs(x).round(2)),
    ("log1p", lambda x: logs(x).round(1)),
    ("log1p", lambda x: logs(less_ambient(x))),
    ("large counts", reads),
    ("linear", tpm),
    ("log2(1 + x)", lambda x: np.log2(1 + tpm(x))),
    ("linear", lambda x: np.rint(per(1e6, x))),
]
REFUSED = [
    ("negative values", lambda x: logs(x) - logs(x).mean(axis=0)),
    ("negative values", pearson_residuals),
    ("variance of 1", lambda x: logs(x) / logs(x).std(axis=0)),
    ("SCTransform", corrected),
    ("SCTransform", lambda x: np.log1p(corrected(x))),
    ("rounding normalised", lambda x: np.rint(per(500, x))),
    ("downsampling", downsampled),
    ("imputation", lambda x: neighbours_mean(x, 30)),
    ("smoothing", lambda x: neighbours_mean(x, 4)),
    ("smoothing", lambda x: ptde.knn_smooth(x, 8)),
    ("square roots", lambda x: np.sqrt(per(1e4, x))),
    ("only 0 and 1", lambda x: x > 0),
]


@pytest.mark.parametrize("name", EXACT)
def test_counts_are_recovered_exactly(raw, of_counts, name):
    result = association_test(holding(raw, EXACT[name]), "time")
    assert result.attrs["ptde"]["scale"] == name
    assert_same(result[TESTED], of_counts[TESTED])


@pytest.mark.parametrize(("name", "change"), NEARLY)
def test_other_values_give_nearly_the_counts_result(raw, of_counts, name, change):
    result = association_test(holding(raw, change), "time")
    assert result.attrs["ptde"]["scale"] == name
    changes = raw.var.changes
    assert 0.02 < (result.pvalue[~changes] < 0.05).mean() < 0.085
    assert (result.qvalue[changes] < 0.05).sum() > 0.9 * (of_counts.qvalue[changes] < 0.05).sum()
    ratios = (result.log2_fold_change / of_counts.log2_fold_change)[changes]
    assert ratios.median() == pytest.approx(1, abs=0.1)  # noisier values are smoothed more


@pytest.mark.parametrize(("cause", "change"), REFUSED)
def test_processed_values_are_refused_with_the_layer_to_use(raw, cause, change):
    adata = holding(raw, change)
    adata.obs["total_counts"] = np.ravel(raw.X.sum(axis=1))
    adata.layers.update(also=adata.X, umi=raw.X.tocsc())
    with pytest.raises(InputError, match=rf"{cause}.* Use `layer='umi'` \(counts\)\.") as error:
        association_test(adata, "time")
    assert "--layer umi" in error.value.wording.command
    assert association_test(adata, "time", depth=None).pvalue.notna().mean() > 0.9


def test_the_error_points_to_raw_or_says_that_nothing_holds_counts(raw):
    adata = holding(raw, pearson_residuals)
    with pytest.raises(InputError, match="No other `layer` holds counts"):
        association_test(adata, "time")
    adata.raw = holding(raw, logs)
    with pytest.raises(InputError, match=r"`use_raw=True` \(normalised counts, log1p\)"):
        association_test(adata, "time")


def test_seurat_s_totals_show_a_correction_that_the_values_hide(raw):
    adata = holding(raw, corrected)[:, :60].copy()
    adata.obs["nCount_SCT"], adata.obs["nCount_RNA"] = 1.0, np.ravel(raw.X.sum(axis=1))
    assert scale_of(adata).name == "corrected"
    adata.X = raw.X[:, :60]
    assert scale_of(adata).name == "counts"


@pytest.mark.parametrize("odd", [1e-8, 1e-3, 0.37, 1e9])
@pytest.mark.parametrize("change", [np.asarray, logs, less_ambient, tpm])
def test_odd_entries_do_not_move_the_decision(raw, change, odd):
    values = holding(raw, change).X
    before = scale_of(values)
    values.data[::40_000] = odd
    after = scale_of(values)
    assert (after.name, after.is_molecules) == (before.name, before.is_molecules)
    assert after.unit == pytest.approx(before.unit, rel=0.01)


@pytest.mark.parametrize("change", [less_ambient, tpm])
def test_fractional_values_in_any_order_and_layout(raw, change):
    adata = holding(raw, change)
    shuffled = adata[np.random.default_rng(0).permutation(adata.n_obs)].copy()
    shuffled.X = shuffled.X.toarray(order="F")
    results = (association_test(each, "time")[TESTED] for each in (shuffled, adata))
    assert_same(*results, check_exact=False, rtol=1e-9, atol=0)  # large squares round


@pytest.mark.parametrize("change", [np.asarray, np.log1p])
def test_a_stray_read_is_detected_and_a_rounding_residue_is_not(raw, change):
    values = holding(raw, tpm).X.toarray()
    molecule, empty = np.median(values[values > 0]), np.flatnonzero(values[:, 0] == 0)
    expected = np.count_nonzero(values, axis=0)
    values[empty[:7], 0], values[empty[7:10], 0] = 1e-4 * molecule, 1e-9 * molecule
    expected[0] += 7
    result = association_test(sparse.csr_matrix(change(values)), raw.obs["time"].to_numpy())
    np.testing.assert_array_equal(result["n_detected"], expected)


def test_a_selection_of_log_normalised_genes_is_taken_back_to_counts(raw):
    result = association_test(holding(raw, logs)[:, -150:], "time")
    expected = association_test(raw[:, -150:], "time")
    np.testing.assert_allclose(result.log10_pvalue, expected.log10_pvalue, atol=0.05)


def test_a_base_that_the_values_hide_is_recorded_or_stated(raw):
    whole = holding(raw, lambda x: np.log2(1 + tpm(x)))
    adata = whole[:, ::3].copy()
    with pytest.raises(InputError, match=r"which base.*`values='log1p'`"):
        association_test(adata, "time")
    stated = association_test(adata, "time", values="log2")
    adata.uns["log1p"] = {"base": 2}
    assert_same(association_test(adata, "time"), stated)
    linear = association_test(holding(raw, tpm)[:, ::3], "time")
    np.testing.assert_allclose(stated.log2_fold_change, linear.log2_fold_change, atol=0.01)


def test_stated_values_are_believed_unless_impossible(raw):
    assert association_test(holding(raw, corrected), "time", values="counts").pvalue.notna().all()
    with pytest.raises(InputError, match="negative values"):
        association_test(holding(raw, pearson_residuals), "time", values="counts")
    with pytest.raises(InputError, match="too large to be the logarithms"):
        association_test(raw, "time", values="log10")
    with pytest.raises(InputError, match=r"Nearest names: .*'log1p'"):
        association_test(raw, "time", values="log")


def test_repeated_cells_and_deep_cells_of_one_depth_are_counts(raw):
    assert scale_of(sparse.vstack([raw.X] * 3)).is_molecules
    assert scale_of(np.random.default_rng(0).poisson(50, (200, 1000))).is_molecules


def test_real_counts_and_their_logs_are_accepted(real_data):
    names = {}
    for path in sorted(real_data.glob("*.h5ad")):
        counts = read_h5ad(path).X[:, :4000].toarray()
        counts = counts[counts.any(axis=1)]
        names[path.name] = (scale_of(counts).name, scale_of(logs(counts)).log_factor)
    table = pd.DataFrame(names, index=["name", "log_factor"]).T
    assert set(table.name) == {"counts", "large counts"} and (table.log_factor == 1).all()
    assert table.name["lps_100genes.h5ad"] == "large counts"


@pytest.mark.parametrize("holder", ["genes", "cells"])
@pytest.mark.parametrize("change", [np.asarray, logs])
def test_flat_genes_stay_flat_when_a_few_hold_most_counts(raw, holder, change):
    rng, counts = np.random.default_rng(0), raw.X.toarray()
    if holder == "genes":
        counts[:, :3] = rng.poisson(50 * 200 ** raw.obs.time.to_numpy(), (3, raw.n_obs)).T
    else:
        counts[:10] = rng.poisson(50 * counts.mean(axis=0) * rng.gamma(3, 1 / 3, (10, raw.n_vars)))
    result = association_test(change(counts), raw.obs.time.to_numpy())
    changes = raw.var.changes.to_numpy()
    assert 0.01 < (result.pvalue[~changes] < 0.05).mean() < 0.085
    assert (result.qvalue[changes] < 0.05).mean() > 0.7


def test_giant_cells_are_refused(raw):
    counts = raw.X.toarray()
    counts[:10] = np.random.default_rng(0).poisson(200 * counts.mean(axis=0), (10, raw.n_vars))
    with pytest.raises(InputError, match="10 cells are over 75 times as deep"):
        association_test(counts, raw.obs.time.to_numpy())


def amplified(x, outliers=0.01):
    """Reads, of which some are 10 to 100 times too high."""
    rng = np.random.default_rng(2)
    gains = np.where(rng.random(x.shape) < outliers, 10 ** rng.uniform(1, 2, x.shape), 1)
    return np.rint(reads(x) * gains)


def amplified_tpm(x):
    return per(1e6, amplified(x) / np.random.default_rng(1).lognormal(0, 0.6, x.shape[1]))


def test_only_amplified_values_are_tested_on_roots(raw):
    for change in (reads, tpm, lambda x: np.log2(1 + tpm(x))):
        assert scale_of(holding(raw, change)).is_amplified
    for change in (np.asarray, logs, less_ambient, lambda x: np.rint(per(1e6, x))):
        assert not scale_of(holding(raw, change)).is_amplified


@pytest.mark.parametrize(
    ("change", "depth"), [(amplified, "auto"), (amplified_tpm, "auto"), (amplified, "total")]
)
def test_outliers_do_not_blunt_the_test(raw, of_counts, change, depth):
    adata = holding(raw, change)
    adata.obs = adata.obs.assign(total=np.ravel(adata.X.sum(axis=1)))
    result, changes = association_test(adata, "time", depth=depth), raw.var.changes
    assert (result.qvalue[changes] < 0.05).sum() > 0.9 * (of_counts.qvalue[changes] < 0.05).sum()
    assert 0.02 < (result.pvalue[~changes] < 0.05).mean() < 0.085
    ratios = (result.log2_fold_change / of_counts.log2_fold_change)[changes]
    assert ratios.median() == pytest.approx(1, abs=0.2)


def test_roots_of_flat_genes_stay_flat_in_many_cells_while_capture_drifts():
    rng = np.random.default_rng(0)
    time, sizes = rng.random(8000), rng.lognormal(0.7, 0.8, 400)
    means = np.outer(3**time * rng.lognormal(0, 0.35, 8000), rng.lognormal(-0.5, 1.5, 400))
    result = association_test(reads(rng.negative_binomial(sizes, sizes / (sizes + means))), time)
    assert (result.pvalue < 0.05).mean() < 0.085 and (result.qvalue < 0.05).sum() <= 2


@pytest.mark.parametrize("depth", ["auto", None])
def test_stray_reads_and_outliers_make_no_huge_fold_change(depth):
    rng = np.random.default_rng(0)
    molecules = rng.poisson(rng.lognormal(-2, 1, 400), (270, 400))
    stray = (rng.random(molecules.shape) < 0.05) * rng.lognormal(-5, 1, molecules.shape)
    values = 20 * molecules * rng.lognormal(0, 1.5, molecules.shape) + stray
    result = association_test(values, rng.random(270), depth=depth, values="linear")
    assert (result.score > 1).mean() < 0.03 and result.log2_range.max() < 7


def test_one_huge_value_alone_in_its_stretch_of_time_makes_no_spike(raw):
    values, time = holding(raw, tpm).X.toarray()[:300], np.r_[0.5, np.linspace(0, 0.4, 299)]
    time[150:] += 0.4
    values[0, -20:] = 1000 * values[:, -20:].max(axis=0)
    assert association_test(values, time, values="linear").score.iloc[-20:].max() < 1.5


def test_myogenin_is_found_in_fpkm_and_a_shuffled_time_scores_low(real_data):
    adata = read_h5ad(real_data / "fpkm" / "myoblasts.h5ad")
    assert association_test(adata, "hours").qvalue["MYOG"] < 1e-3
    shuffled = np.random.default_rng(0).permutation(adata.obs["pseudotime"].to_numpy())
    assert (association_test(adata, shuffled).score > 1).mean() < 0.03


@pytest.mark.parametrize("level", [1e6, 1e7])
@pytest.mark.parametrize("change", [np.asarray, less_ambient])
def test_a_very_abundant_gene_changes_nothing_for_the_others(raw, change, level):
    rng, time = np.random.default_rng(0), raw.obs.time.to_numpy()
    others, course = change(raw.X.toarray()), 10**time * rng.gamma(5, 0.2, raw.n_obs)
    usual, huge = (np.column_stack([others, rng.poisson(k * course)]) for k in (20, level))
    expected, result = association_test(usual, time), association_test(huge, time)
    assert result.attrs["ptde"]["scale"] == expected.attrs["ptde"]["scale"]
    logs = (np.log10(each.trend_pvalue[:-1]) for each in (result, expected))
    # The allowance for overfit is estimated from all genes, so any one of them moves it a little.
    np.testing.assert_allclose(*logs, rtol=0.02, atol=0.1)
    measured = (association_test(x, time, inferred=False).trend_pvalue[:-1] for x in (huge, usual))
    np.testing.assert_allclose(*map(np.log10, measured), rtol=0.02, atol=0.02)
    np.testing.assert_allclose(*(r.log2_fold_change[:-1] for r in (result, expected)), atol=0.02)
    assert result.tau_star[:-1].isna().equals(expected.tau_star[:-1].isna())
    assert result.pvalue.iloc[-1] < 1e-20
    assert result.log2_range.iloc[-1] == pytest.approx(expected.log2_range.iloc[-1], abs=0.1)
    levels = (ptde.trends(x, time, genes=[0, 1]).expression for x in (huge, usual))
    np.testing.assert_allclose(*levels, rtol=0.01)
