"""Conditions, lineages and replicated trends, against planted truth and dense algebra."""

from functools import partial
from itertools import combinations

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import linalg, sparse, stats

import ptde
from ptde.design.contrast import Contrast
from ptde.inputs.study import describe_study
from ptde.inputs.types import Arguments
from ptde.matrix import sources
from ptde.stats.samples.gls import fit
from ptde.stats.samples.scores import log_pvalue
from ptde.tools.reader import Reader

GENES, CHANGED = 600, 60


def cells_of(log_means, rng, **obs):
    n_cells = len(log_means)
    base = rng.normal(0, 1, GENES) + rng.normal(0, 0.3, (n_cells, 1))
    counts = rng.poisson(np.exp(base + log_means) * rng.gamma(5, 0.2, log_means.shape))
    table = pd.DataFrame(obs, index=[f"c{i}" for i in range(n_cells)])
    return anndata.AnnData(sparse.csr_matrix(counts, dtype=np.float32), table)


def study(seed=0, donors=8, cells=200, effect=lambda time, donor: donor % 2):
    """Odd donors are treated and lie later. All genes have steep trends, and donors their own.

    The first genes double with `effect`, all in one direction.
    """
    rng = np.random.default_rng(seed)
    donor = np.repeat(np.arange(donors), cells)
    time = rng.beta(1 + donor % 2, 1.5 - 0.5 * (donor % 2))
    own = rng.normal(0, [[[0.12]], [[0.2]]], (2, donors, GENES))[:, donor]
    log_means = own[0] + (own[1] + rng.normal(0, 1.5, GENES)) * (time[:, None] - 0.5)
    log_means[:, :CHANGED] += np.log(2) * effect(time, donor)[:, None]
    group = np.where(donor % 2, "treated", "control")
    return cells_of(log_means, rng, time=time, donor=donor, group=group, age=30.0 + 5 * donor)


def fork(seed=0, n_cells=1500, n_fates=2):
    """A trunk up to 0.4, on which all genes change. From 0.6 the first ones rise in fate 0."""
    rng = np.random.default_rng(seed)
    time, fate = rng.random(n_cells), rng.integers(n_fates, size=n_cells)
    log_means = np.outer(time - 0.5, rng.normal(0, 1.5, GENES))
    log_means[:, :CHANGED] += np.log(4) * ((fate == 0) * np.clip(5 * time - 3, 0, 1))[:, None]
    times = {f"t{k}": np.where((fate == k) | (time < 0.4), time, np.nan) for k in range(n_fates)}
    return cells_of(log_means, rng, **times, time=time, fate=fate, donor=np.arange(n_cells) % 5)


def assert_finds_the_changed(qvalues, power=0.8):
    found = np.asarray(qvalues < 0.05)
    assert found[:CHANGED].mean() >= power
    assert found[CHANGED:].sum() <= 0.15 * found.sum()


def assert_calibrated(pvalues):
    assert 0.02 < (pvalues < 0.05).mean() < 0.08
    assert pvalues.min() > 1e-5


@pytest.fixture(scope="module")
def treated():
    return study()


@pytest.fixture(scope="module")
def branched():
    return fork()


def compare(data, condition="group", **options):
    return ptde.condition_test(data, "time", condition, **{"samples": "donor", **options})


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, np.asarray])
@pytest.mark.parametrize("n_bins", [1, 3, 20])
def test_the_table_of_sums_is_that_of_its_definition(layout, n_bins):
    rng = np.random.default_rng(0)
    counts, cells = rng.poisson(0.7, (400, 37)).astype(np.float32), rng.permutation(400)[:300]
    bins, units = np.arange(300) % n_bins, rng.integers(4, size=300)
    weights, own = rng.integers(1, 9, 300) / 4, counts[cells].astype(float)
    expected, squares = np.zeros((4, n_bins, 37)), np.zeros((n_bins, 37))
    np.add.at(expected, (units, bins), own)
    np.add.at(squares, bins, own**2 * weights[:, None])
    with Reader(describe_study(Arguments(layout(counts), values="counts", n_jobs=2))) as reader:
        by_bin = reader.sums(cells).moments(bins, weights)
        by_unit = reader.sums(cells).moments(bins, weights, units)
    np.testing.assert_array_equal(by_bin.sums, expected.sum(axis=0))
    np.testing.assert_array_equal(by_unit.sums, expected)
    np.testing.assert_array_equal([by_bin.squares, by_unit.squares], [squares, squares])
    np.testing.assert_array_equal(by_unit.n_detected, np.count_nonzero(own, axis=0))


def test_a_design_is_refused_before_the_matrix_is_read(treated):
    unreadable = anndata.AnnData(np.full(treated.shape, np.nan), treated.obs)
    with pytest.raises(ptde.InputError, match="only one sample"):
        compare(unreadable, samples="group")


def test_the_fit_is_generalised_least_squares():
    rng = np.random.default_rng(0)
    n_units, n_terms = 9, 3
    roots = rng.normal(size=(n_units, n_terms, 6))
    matrices, estimates = roots @ roots.swapaxes(1, 2), rng.normal(size=(n_units, n_terms, 1))
    variances, blocks = rng.uniform(0.1, 1, (n_units, n_terms)), np.arange(n_units) % 3
    covariate, tested = rng.normal(size=(2, n_units, 1))
    contrast = Contrast(None, None, None, blocks, covariate, tested, True)
    found = fit(np.concatenate([matrices, matrices @ estimates], 2)[..., None], contrast, variances)

    covariance = linalg.block_diag(*np.linalg.inv(matrices)) + np.diag(variances.ravel())
    design = np.kron(np.c_[np.eye(3)[blocks], covariate, tested], np.eye(n_terms))
    errors = np.linalg.inv(design.T @ np.linalg.solve(covariance, design))
    estimator = (errors @ np.linalg.solve(covariance, design).T)[-n_terms:]
    root = found.root[..., 0]
    np.testing.assert_allclose(np.linalg.solve(root, found.z[:, 0]), estimator @ estimates.ravel())
    np.testing.assert_allclose(np.linalg.inv(root.T @ root), errors[-n_terms:, -n_terms:])
    from_samples = (root @ estimator) ** 2 @ variances.ravel()
    np.testing.assert_allclose(found.shares.sum(axis=0)[:, 0], from_samples)


def test_tails_are_those_of_f_and_do_not_underflow():
    z, ones = np.array([[1.0, 3.0, 60.0], [0.5, 4.0, 80.0]]), np.ones((2, 3))
    # An inverse gamma law with 12 degrees of freedom and mean 1 has a deviation of a half.
    expected = stats.f.logsf((z**2).mean(axis=0) * 12 / 10, 2, 12)
    np.testing.assert_allclose(log_pvalue(z, ones, ones / 2, ones), expected, rtol=1e-4)
    np.testing.assert_allclose(log_pvalue(z, ones, 0 * ones, ones), -(z**2).sum(0) / 2, rtol=0.01)


def test_a_difference_in_level_is_found_and_measured(treated):
    result = compare(treated)
    assert_finds_the_changed(result["qvalue"])
    assert_calibrated(result["pvalue"][CHANGED:])
    assert_calibrated(result["pvalue_shape"])
    assert result["log2_fold_change"][:CHANGED].mean() == pytest.approx(1, abs=0.07)
    assert result["log2_fold_change"][CHANGED:].mean() == pytest.approx(0, abs=0.03)
    reverse = compare(treated, reference="treated")
    np.testing.assert_allclose(reverse["log2_fold_change"], -result["log2_fold_change"], atol=1e-6)
    np.testing.assert_allclose(reverse["pvalue"], result["pvalue"], rtol=1e-5)


def test_a_difference_in_shape_is_found_and_placed():
    bump = study(1, effect=lambda t, donor: donor % 2 * 2 * np.exp(-(((t - 0.6) / 0.15) ** 2)))
    result = compare(bump)
    assert_finds_the_changed(result["qvalue_shape"])
    assert result["peak"][:CHANGED].median() == pytest.approx(0.6, abs=0.07)
    assert result["log2_fold_change_peak"][:CHANGED].median() == pytest.approx(1.7, abs=0.4)


def test_cells_as_replicates_must_be_asked_for_and_are_recorded(treated):
    with pytest.raises(ptde.InputError, match="`samples=None` takes cells"):
        ptde.condition_test(treated, "time", "group")
    shuffled = np.random.default_rng(0).permutation(treated.obs["group"])
    result = compare(treated, shuffled, samples=None)
    assert result.attrs["ptde"]["units"] == "cells"
    assert_calibrated(result["pvalue"])


def test_an_amount_and_three_groups():
    aged = study(2, 9, effect=lambda time, donor: donor / 4)
    result = compare(aged, "age")
    assert_finds_the_changed(result["qvalue"])
    assert result["log2_fold_change"][:CHANGED].mean() == pytest.approx(1 / 20, rel=0.1)
    result = compare(aged, pd.cut(aged.obs["age"], 3, labels=["young", "middle", "old"]))
    assert_finds_the_changed(result["qvalue"])
    changes = result[["log2_fold_change[middle]", "log2_fold_change[old]"]][:CHANGED].mean()
    np.testing.assert_allclose(changes, [0.75, 1.5], atol=0.1)


def test_covariates_and_pairs_are_adjusted_for():
    aged = study(3, effect=lambda time, donor: donor / 2)
    is_old = aged.obs["donor"].isin([3, 5, 6, 7])
    assert_calibrated(compare(aged, is_old, covariates="age")["pvalue"])
    paired = study(4, effect=lambda time, donor: donor % 2 + 1.5 * (donor // 2))
    pairs = (paired.obs["donor"] // 2).astype("category")
    assert_finds_the_changed(compare(paired, covariates=pairs)["qvalue"], power=0.6)
    assert (compare(paired)["qvalue"] < 0.05).sum() < 10


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda obs: {"donor": obs["group"]}, {}, "only one sample in 'control'"),
        (lambda obs: {"sex": obs["group"] + "!"}, {"covariates": ["age", "sex"]}, "with 'sex':"),
        (lambda obs: {"time": obs["time"] + obs["donor"] % 2}, {}, "share no stretch"),
        (lambda obs: {"time": obs["donor"] % 4}, {}, "share no stretch"),
        (lambda obs: {"time": obs["donor"] // 2}, {}, "No sample is a replicate"),
        (lambda obs: {"group": "same"}, {}, "only one value"),
        (lambda obs: {"group": obs["group"].where(obs["donor"] > 0)}, {}, "missing in 200 cells"),
        (lambda obs: {}, {"reference": "Control"}, "Nearest names: 'control'"),
    ],
)
def test_designs_that_cannot_be_tested(treated, change, options, message):
    data = anndata.AnnData(treated.X, treated.obs.assign(**change(treated.obs)))
    with pytest.raises(ptde.InputError, match=message):
        compare(data, **options)


def by_each_test(adata, **options):
    times = [adata.obs["time"].where(adata.obs["donor"] // 4 == k).to_numpy() for k in (0, 1)]
    return [
        partial(ptde.condition_test, adata, times, "group", samples="donor", **options),
        partial(ptde.lineage_test, adata, times, samples=None, **options),
        partial(ptde.association_test, adata, times, samples="donor", **options),
    ]


def test_every_test_leaves_out_empty_cells(treated):
    is_kept = np.arange(treated.n_obs) % 3 > 0
    emptied = anndata.AnnData(treated.X.multiply(is_kept[:, None]).tocsr(), treated.obs)
    for test, without in zip(by_each_test(emptied), by_each_test(treated[is_kept]), strict=True):
        result, expected = test(), without()
        assert (result["n_cells"] == expected["n_cells"]).all()
        assert np.corrcoef(result["log10_pvalue"], expected["log10_pvalue"])[0, 1] > 0.999
        assert any("no counts" in notice for notice in result.attrs["ptde"]["notices"])


def test_every_test_checks_depth_in_every_lineage(treated):
    is_late, totals = treated.obs["donor"].to_numpy() >= 4, np.ravel(treated.X.sum(axis=1))
    for test in by_each_test(treated, depth=np.where(is_late, np.log(totals), totals)):
        with pytest.raises(ptde.InputError, match="not proportional"):
            test()
    factors = np.where(np.arange(treated.n_obs) < treated.n_obs - 3, 1, 200)
    with_giants = anndata.AnnData(treated.X.multiply(factors[:, None]).tocsr(), treated.obs)
    for test in by_each_test(with_giants):
        with pytest.raises(ptde.InputError, match="times as deep"):
            test()


def test_a_lineage_without_the_reference_is_refused(treated):
    times = {"all": "time", "some": treated.obs["time"].where(treated.obs["donor"] > 1)}
    with pytest.raises(ptde.InputError, match="'some' has no cells of '0'"):
        ptde.condition_test(treated, times, treated.obs["donor"] // 2, samples="donor", reference=0)


def test_results_ignore_order_layout_threads_and_the_genes_asked_for(
    treated, tmp_path, monkeypatch
):
    expected = compare(treated, n_jobs=1)
    other = treated[np.random.default_rng(0).permutation(treated.n_obs)].copy()
    other.X = other.X.tocsc()
    pd.testing.assert_frame_equal(compare(other, n_jobs=2, key_added="stored"), expected)
    some = compare(treated, genes=["7", "300"])
    np.testing.assert_array_equal(some["pvalue"], expected["pvalue"][["7", "300"]])

    other.X = other.X.tocsr()
    other.write_h5ad(tmp_path / "cells.h5ad")
    monkeypatch.setattr(sources, "LOADED_WHOLE", 0)
    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    pd.testing.assert_frame_equal(compare(backed), expected)
    pd.testing.assert_frame_equal(backed.uns["stored"]["result"], expected)
    assert backed.uns["stored"]["params"]["reference"] == "control"


def test_lineages_differ_where_they_part(branched):
    result = ptde.lineage_test(branched, ["t0", "t1"])
    assert_finds_the_changed(result["qvalue"], power=0.95)
    assert_calibrated(result["pvalue"][CHANGED:])
    assert_calibrated(result["pvalue_end"][CHANGED:])
    changed = result[:CHANGED]
    assert (changed["higher"] == "t0").all()
    assert changed["log2_fold_change_end"].median() == pytest.approx(2, abs=0.2)
    assert changed["parting_time"].median() == pytest.approx(0.65, abs=0.06)
    assert 0 <= (branched.obs["time"] >= 0.4).sum() - result["n_cells"].max() < 10


@pytest.mark.parametrize("clock", [lambda t: 50 * t + 3, lambda t: np.maximum(t, 2 * t - 0.4)])
def test_lineages_are_stretched_to_one_length(branched, clock):
    times = {"t0": branched.obs["t0"], "t1": clock(branched.obs["t1"])}
    assert_calibrated(ptde.lineage_test(branched, times)["pvalue"][CHANGED:])


def test_three_lineages_overall_and_in_pairs():
    data, keys = fork(1, 2000, 3), ["t1", "t0", "t2"]
    overall = ptde.lineage_test(data, keys, samples="donor")
    assert overall.index.equals(data.var_names)
    assert_finds_the_changed(overall["qvalue"])
    assert (overall["higher"][:CHANGED] == "t0").all()
    pairs = ptde.lineage_test(data, keys, pairwise=True).set_index(["lineage", "versus"])
    assert list(pairs.index.unique()) == list(combinations(keys, 2))
    assert_calibrated(pairs.query("lineage == 't1' and versus == 't2'")["pvalue"])


def test_a_tall_brief_peak_is_not_carried_to_the_end():
    rng = np.random.default_rng(6)
    time, is_first = rng.random(1500), rng.random(1500) < 0.5
    peak = np.log(300) * is_first * np.exp(-(((time - 0.4) / 0.07) ** 2))
    times = {"first": np.where(is_first, time, np.nan), "second": np.where(is_first, np.nan, time)}
    data = cells_of(np.outer(peak, np.arange(GENES) < CHANGED), rng)
    result = ptde.lineage_test(data, times)[:CHANGED]
    assert (result["higher"] == "first").all()
    assert result["log2_fold_change_end"].abs().max() < 2
    assert result["score"].min() > 4


def test_a_least_fold_change(branched):
    strict, lenient = (
        ptde.lineage_test(branched, ["t0", "t1"], min_fold_change=least)["qvalue"] < 0.05
        for least in (4.5, 2)
    )
    assert not strict.any()
    assert lenient[:CHANGED].mean() > 0.6
    assert not lenient[CHANGED:].any()


def test_the_plot_shows_each_samples_own_level(treated):
    flat = anndata.AnnData(1.0 + treated.obs[["donor"]].to_numpy(), treated.obs)
    ax = ptde.pl.samples(flat, "time", "0", samples="donor", groups="group", depth=None)
    middles = [np.median(line.get_ydata()) for line in ax.lines]
    np.testing.assert_allclose(middles, [1, 3, 5, 7, 4, 2, 4, 6, 8, 5])
    axes = ptde.pl.samples(treated, "time", result=compare(treated), n_genes=2)
    assert [len(ax.lines) for ax in axes] == [10, 10]
    plt.close("all")


def test_lineages_need_cells_of_their_own(branched):
    with pytest.raises(ptde.InputError, match="'t0' has 0 cells that the other lacks"):
        ptde.lineage_test(branched, ["time", "t0"])
    with pytest.raises(ptde.InputError, match="2 to 20 lineages, not 1"):
        ptde.lineage_test(branched, "time")


@pytest.mark.parametrize("is_course", [False, True])
def test_change_along_time_must_recur_among_samples(is_course):
    rng = np.random.default_rng(5)
    donor = np.repeat(np.arange(12), 120)
    time = donor // 3 / 3 if is_course else rng.random(len(donor))
    own = rng.normal(0, [[[0.15]], [[0.0 if is_course else 0.6]]], (2, 12, GENES))[:, donor]
    log_means = own[0] + (own[1] + 1.5 * (np.arange(GENES) < CHANGED)) * (time[:, None] - 0.5)
    data = cells_of(log_means, rng, time=time, donor=donor)
    assert_finds_the_changed(ptde.association_test(data, "time", samples="donor")["qvalue"])
    among_cells = ptde.association_test(data, "time", samples=None)
    assert (among_cells["qvalue"][CHANGED:] < 0.05).sum() > CHANGED / 2


def test_arbitrary_splits_of_real_donors(real_data):
    data = anndata.read_h5ad(real_data / "bonemarrow_8donors.h5ad")
    donors = data.obs["sample"]
    results = [
        ptde.condition_test(data, "pseudotime_1_2", donors.isin(half), samples="sample")
        for half in combinations(donors.cat.categories[1:], 4)
    ]
    assert (pd.concat(results)["pvalue"].dropna() < 0.05).mean() <= 0.07
    assert sum((result["qvalue"] < 0.05).any() for result in results) <= 5


def test_real_knockout_and_real_fates(real_data):
    embryos = anndata.read_h5ad(real_data / "tal1_chimera_4samples.h5ad")
    result = ptde.condition_test(embryos, "dpt_neural_crest", "condition", samples="sample")
    assert {"Xist", "Hbb-y"} <= set(result["log10_pvalue"].nsmallest(10).index)
    blood = anndata.read_h5ad(real_data / "paul15_3004genes.h5ad")
    times = {"myeloid": "pseudotime_lineage1", "erythroid": "pseudotime_lineage2"}
    result = ptde.lineage_test(blood, times, weights=["weight_lineage1", "weight_lineage2"])
    markers = result.loc[["Mpo", "Elane", "Klf1", "Car1"]]
    assert (markers["qvalue"] < 1e-10).all()
    assert list(markers["higher"]) == ["myeloid", "myeloid", "erythroid", "erythroid"]
    assert list(markers["log2_fold_change_end"] > 0) == [True, True, False, False]


def with_covariate(covariate):
    """Every test of twelve mice, with them as the samples and without."""
    rng, mouse = np.random.default_rng(0), np.arange(600) % 12
    given, is_left = (rng.poisson(2, (600, 100)), rng.random(600)), np.arange(600) < 300
    return [
        partial(test, *given, samples=samples, covariates=covariate(mouse), **own)
        for test, own in [
            (ptde.association_test, {}),
            (ptde.condition_test, {"condition": (mouse % 2).astype(str)}),
            (ptde.lineage_test, {"weights": {"left": is_left, "right": ~is_left}}),
        ]
        for samples in (mouse, None)
    ]


def test_numbered_batches_are_labels_in_every_test():
    numbered = with_covariate(lambda mouse: mouse // 3)
    named = with_covariate(lambda mouse: (mouse // 3).astype(str))
    for by_number, by_name in zip(numbered, named, strict=True):
        result = by_number()
        assert result.attrs["ptde"]["covariate_kinds"] == ["categorical"]
        pd.testing.assert_frame_equal(result, by_name())


def test_floats_are_an_amount_in_every_test():
    for test in with_covariate(lambda mouse: mouse // 3 * 1.0):
        assert test().attrs["ptde"]["covariate_kinds"] == ["continuous"]


def test_whole_numbers_that_few_samples_share_are_asked_about():
    for test in with_covariate(lambda mouse: 30 + np.minimum(mouse, 8))[::2]:
        with pytest.raises(ptde.InputError, match=r"9 different whole numbers.*labels or amounts"):
            test()


@pytest.mark.parametrize("n_cells", [40, 80])
def test_few_well_mixed_cells_are_all_compared(n_cells):
    rng = np.random.default_rng(0)
    for _ in range(5):
        given = (rng.poisson(2, (n_cells, 100)), rng.random(n_cells), np.arange(n_cells) % 2)
        assert ptde.condition_test(*given, samples=None).n_cells.min() >= n_cells - 10
