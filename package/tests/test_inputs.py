"""What analysts bring: pseudotimes, lineages, genes and keys."""

from types import MappingProxyType

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from truth import assert_same, trajectory

import ptde
from ptde import InputError, association_test
from ptde.inputs.dataset import as_dataset
from ptde.inputs.lineages import find_lineages

PER_GENE = ["tau_star", "pvalue", "log2_fold_change", "peak", "shape", "status"]
BOTH = pytest.mark.parametrize("depth", ["auto", None])


@pytest.fixture
def adata():
    return trajectory(300, 250, drift=2, n_changing=30, batches=2)


def with_columns(adata, **columns):
    dense = adata.X.toarray()
    for gene, values in columns.items():
        dense[:, adata.var_names.get_loc(gene)] = values
    adata.X = sparse.csr_matrix(dense)
    return adata


def test_columns_order_and_qvalues(adata):
    result = association_test(adata, "time")
    assert result.index.name == "gene" and result.index.equals(adata.var_names)
    tested = result[result.status == "ok"]
    np.testing.assert_allclose(tested.qvalue, stats.false_discovery_control(tested.pvalue))
    np.testing.assert_allclose(tested.log10_pvalue, np.log10(tested.pvalue))
    np.testing.assert_array_equal(result.n_detected, adata.X.getnnz(axis=0))


@BOTH
def test_nan_and_inf_pseudotime_are_left_out(adata, depth, caplog):
    adata.obs.iloc[:30, 0] = [np.nan, np.inf, -np.inf] * 10
    result = association_test(adata, "time", depth=depth)
    assert "left out 30 of 300 cells" in caplog.text
    assert_same(result, association_test(adata[30:], "time", depth=depth))
    assert set(result.n_cells) == {270} and result.attrs["ptde"]["n_cells_left_out"] == [30]


@BOTH
@pytest.mark.parametrize("time_points", [0, 3, 6])
def test_the_order_of_cells_changes_nothing(depth, time_points):
    adata = trajectory(3000, 250, drift=4, n_changing=30, batches=3, time_points=time_points)
    shuffled = adata[np.random.default_rng(0).permutation(3000)].copy()
    options = {"depth": depth, "covariates": "batch" if depth else None}
    assert_same(
        association_test(shuffled, "time", **options), association_test(adata, "time", **options)
    )


def test_repeated_cell_names_do_not_break_ties_by_row():
    adata = trajectory(2000, 1000, drift=2, time_points=3)
    adata = adata[np.argsort(np.asarray(adata.X[:, :300].sum(axis=1)).ravel())].copy()
    frame = adata.to_df().set_axis(["same"] * 2000)
    size = (association_test(frame, adata.obs.time.to_numpy()).pvalue < 0.05).mean()
    assert 0.025 < size < 0.075


@BOTH
def test_any_increasing_transform_of_time(adata, depth):
    stretched = association_test(adata, np.exp(9 * adata.obs.time) - 50, depth=depth)
    pd.testing.assert_series_equal(
        stretched.pvalue, association_test(adata, "time", depth=depth).pvalue, check_exact=True
    )


def test_time_as_a_categorical():
    adata = trajectory(200, 250, time_points=3)
    codes = (2 * adata.obs.time).astype(int)
    adata.obs["day"] = pd.Categorical.from_codes(codes, ["day 9", "day 10", "adult"], ordered=True)
    tested = ["tau_star", "pvalue", "log2_fold_change", "status"]  # a peak is named by its day
    assert_same(association_test(adata, "day")[tested], association_test(adata, codes)[tested])
    for unordered in (
        adata.obs.day.cat.as_unordered(),
        adata.obs.day.astype(str),
        list(adata.obs.day),
    ):
        with pytest.raises(InputError, match="ordered categorical"):
            association_test(adata, unordered)


def test_labelled_values_are_aligned_by_name(adata):
    shuffled = adata.obs.sample(frac=1, random_state=0)
    expected = association_test(adata, "time", covariates="batch")
    assert_same(association_test(adata, shuffled.time, covariates=shuffled[["batch"]]), expected)
    with pytest.raises(InputError, match=r"lacks 1 of .* 'cell7'"):
        association_test(adata, shuffled.time.drop("cell7"))
    with pytest.raises(InputError, match="repeats 'cell7'"):
        association_test(adata, pd.concat([shuffled.time, shuffled.time[["cell7"]]]))
    with pytest.raises(InputError, match="299 values for 300 cells"):
        association_test(adata, adata.obs.time.to_numpy()[1:])


def test_numeric_cell_names_are_names(adata):
    adata.obs_names = [str(i) for i in np.random.default_rng(0).permutation(300)]
    by_number = adata.obs.time.rename(index=int).sort_index()
    assert_same(association_test(adata, by_number), association_test(adata, "time"))
    with pytest.raises(InputError, match="numbered from 0"):
        association_test(adata, by_number.reset_index(drop=True))


def test_lineages_from_keys_and_from_weights(adata):
    left = np.linspace(0, 2, 300).clip(0, 1)  # as in Slingshot, each cell has a weight of 1
    weights = pd.DataFrame({"left": left, "right": left[::-1]}, adata.obs_names)
    for name in weights:
        adata.obs[name] = adata.obs.time.where(weights[name] >= 0.3)
    adata.obsm["fates"] = weights
    expected = association_test(adata, ["left", "right"])
    assert list(expected.lineage) == ["left"] * 250 + ["right"] * 250
    assert_same(
        expected[expected.lineage == "right"].drop(columns="lineage"),
        association_test(adata, "right"),
    )
    assert_same(association_test(adata, "time", weights="fates", min_weight=0.3), expected)
    every_cell = pd.DataFrame({"left": adata.obs.time, "right": adata.obs.time})
    assert_same(
        association_test(adata, every_cell, weights=weights[["right", "left"]], min_weight=0.3),
        expected,
    )
    assert set(ptde.trends(adata, ["left", "right"]).lineage) == {"left", "right"}


@pytest.mark.parametrize(
    ("times", "cause"), [(1.0, "constant"), ([*range(4), *[np.nan] * 296], "has 4 cells")]
)
def test_an_untestable_lineage_is_named(adata, times, cause):
    adata.obs["branch"] = times
    with pytest.raises(InputError, match="'branch'") as error:
        association_test(adata, ["time", "branch"])
    assert cause in str(error.value)


def test_untested_genes_have_a_status(adata):
    early = adata.obs.time < 0.5
    with_columns(adata, gene0=0, gene1=3, gene2=np.arange(300) < 4, gene3=~early)
    adata.obs["early"] = adata.obs.time.where(early)
    result = association_test(adata, ["time", "early"])
    whole, part = (table for _, table in result.groupby("lineage", observed=True))
    assert list(whole.status[:4]) == ["not_detected", "constant", "too_few_cells", "ok"]
    assert part.status["gene3"] == "not_detected"
    assert (result[["pvalue", "qvalue"]].isna().all(axis=1) == (result.status != "ok")).all()
    assert association_test(adata, "time", min_cells=4).status["gene2"] == "ok"


def test_duplicate_gene_names(adata):
    expected = association_test(adata, "time").pvalue.to_numpy()
    adata.var_names = ["twin", "twin", *adata.var_names[2:]]
    result = association_test(adata, "time").pvalue
    # Names seed the thinning and the search for programs, which moves other genes only slightly.
    np.testing.assert_allclose(np.log10(result[2:]), np.log10(expected[2:]), rtol=0.01, atol=0.02)
    assert result[:2].notna().all()
    assert association_test(adata, "time", genes="gene5").pvalue.item() == result["gene5"]
    with pytest.raises(InputError, match="Several genes are named 'twin'"):
        association_test(adata, "time", genes=["twin"])


@pytest.mark.parametrize(
    "genes", ["gene7", ["gene200", "gene3"], np.arange(250) % 50 == 0, pd.array([True, None] * 125)]
)
def test_a_subset_of_genes_has_the_full_run_s_results(adata, genes):
    full = association_test(adata, "time")
    expected = full.loc[[genes] if isinstance(genes, str) else genes]
    assert_same(association_test(adata, "time", genes=genes)[PER_GENE], expected[PER_GENE])


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, np.array])
def test_the_first_gene_with_nan_or_inf_is_named(adata, bad, layout):
    dense = adata.X.toarray()
    dense[0, 90] = dense[200, 12] = bad
    adata.X = layout(dense)
    with pytest.raises(InputError, match="'gene12'"):
        association_test(adata, "time")


def test_raw_is_used_only_when_asked(adata):
    of_raw = association_test(adata, "time")
    adata.raw = adata.copy()
    adata.X = adata.X[::-1]
    assert not association_test(adata, "time").pvalue.equals(of_raw.pvalue)
    assert_same(association_test(adata, "time", use_raw=True), of_raw)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pseudotime": "Tiem"}, "Nearest names: 'time'"),
        ({"layer": "count"}, "Nearest names: 'counts'"),
        ({"genes": ["gene1", "GENE_17"]}, "Nearest names: 'gene17'"),
        ({"covariates": ["bach"]}, "Nearest names: 'batch'"),
        ({"depth": "tme"}, "Nearest names: 'time'"),
        ({"depth": "batch"}, "must be numbers"),
        ({"min_cells": 0}, "min_cells"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"weights": "time", "min_weight": "high"}, "min_weight"),
        ({"key_added": "a/b"}, "key_added"),
    ],
)
def test_mistakes_are_caught_before_the_matrix_is_read(adata, options, message):
    adata.X.data[0] = np.nan
    adata.layers["counts"] = adata.X
    with pytest.raises(InputError, match=message):
        association_test(adata, **{"pseudotime": "time", **options})


@pytest.mark.parametrize("key", ["batch", "age"])
def test_a_missing_covariate_value(adata, key):
    adata.obs["age"] = np.random.default_rng(1).random(300)
    adata.obs.loc["cell5", key] = np.nan
    with pytest.raises(InputError, match=f"'{key}'.*'cell5'"):
        association_test(adata, "time", covariates=key)
    adata.obs.loc["cell5", "time"] = np.nan  # a cell off the lineage needs none
    assert set(association_test(adata, "time", covariates=key).n_cells) == {299}


@pytest.mark.parametrize(
    ("time_points", "as_covariate"), [(4, str), (4, float), (0, np.exp), (40, np.exp)]
)
def test_a_covariate_that_determines_pseudotime(time_points, as_covariate):
    adata = trajectory(300, 250, time_points=time_points, batches=2)
    adata.obs["sample"] = adata.obs.time.map(as_covariate)
    with pytest.raises(
        InputError, match=r", 'sample' determines pseudotime.*nothing is left to test"
    ):
        association_test(adata, "time", covariates=["batch", "sample"])


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_stored_results_save_reopen_and_are_replaced(adata, tmp_path, suffix):
    adata.var_names = ["NA", "1e5", "SEPT2", "=A1", *adata.var_names[4:]]
    adata.obs["other"] = -adata.obs.time
    association_test(adata, "time", covariates="batch", key_added="de")
    result = association_test(adata, ["time", "other"], key_added="de")
    getattr(adata, f"write_{suffix}")(tmp_path / f"data.{suffix}")
    stored = getattr(anndata, f"read_{suffix}")(tmp_path / f"data.{suffix}").uns["de"]
    assert_same(stored["result"], result, check_index_type=False, check_categorical=False)
    assert list(stored["result"].index[:4]) == ["NA", "1e5", "SEPT2", "=A1"]
    assert list(stored["params"]["lineages"]) == ["time", "other"]
    assert len(stored["params"]["covariates"]) == 0 and stored["ptde_format"] == 1


def test_key_added_does_not_overwrite_other_data(adata):
    adata.uns["neighbors"] = {"params": {}}
    with pytest.raises(InputError, match="holds something else"):
        association_test(adata, "time", key_added="neighbors")


def test_a_mudata_is_asked_for_its_modality(adata):
    class MuData:  # all that matters of mudata's class, which is no dependency
        shape, mod = adata.shape, MappingProxyType({"rna": adata, "atac": adata})

    with pytest.raises(InputError, match=r"MuData.*'rna', 'atac'.*data\.mod"):
        association_test(MuData(), "time")


@pytest.mark.parametrize(
    ("times", "shares", "expected"),
    [
        (["Lineage2"], ["Lineage1", "Lineage2"], [200]),
        (["pseudotime_lineage2"], ["weight_lineage1", "weight_lineage2"], [200]),
        (["b", "a"], ["a", "b", "c"], [200, 100]),
        (["slingPseudotime_2", "slingPseudotime_1"], ["curve1", "curve2"], [200, 100]),
        (["run_2"], ["fate1", "fate2"], [100, 200]),
        (["x", "y"], ["a", "b"], [100, 200]),
    ],
)
def test_lineages_find_their_weights_by_name(adata, times, shares, expected):
    weights = {name: np.arange(300) < 100 * (i + 1) for i, name in enumerate(shares)}
    result = association_test(adata, dict.fromkeys(times, "time"), weights=weights, depth=None)
    assert list(result.attrs["ptde"]["n_cells"]) == expected


def test_names_that_contradict_the_order_of_weights(adata):
    with pytest.raises(InputError, match="only some names match"):
        association_test(adata, dict.fromkeys("ab", "time"), weights=dict.fromkeys("bc", "time"))


@pytest.mark.parametrize(
    ("levels", "dtype", "kind"),
    [
        (5, int, "categorical"),
        (2, float, "categorical"),
        (5, float, "continuous"),
        (40, "category", "categorical"),
        (40, str, "categorical"),
        (40, float, "continuous"),
        (5000, int, "continuous"),
    ],
)
def test_a_covariate_s_kind(adata, levels, dtype, kind):
    adata.obs["x"] = np.random.default_rng(0).integers(levels, size=300)
    result = association_test(adata, "time", covariates=adata.obs.x.astype(dtype))
    assert list(result.attrs["ptde"]["covariate_kinds"]) == [kind]
    assert result.n_cells.min() > 290


def test_an_amount_with_few_values_is_conditioned_on_each(adata):
    dose = np.arange(300) % 5 * 0.5
    as_amount, as_labels = (
        association_test(adata, "time", covariates=x) for x in (dose, dose.astype(str))
    )
    assert_same(as_amount, as_labels)


@pytest.mark.parametrize("dtype", [int, "Int64", object])
def test_whole_numbers_that_may_be_labels_or_amounts(adata, dtype):
    adata.obs["x"] = np.arange(300) % 40
    with pytest.raises(InputError, match=r"'x' holds 40 .* labels or amounts.*astype"):
        association_test(adata, "time", covariates=adata.obs.x.astype(dtype))


def test_an_unused_batch_that_follows_pseudotime_is_pointed_out(adata):
    def notices(**options):
        return " ".join(association_test(adata, "time", **options).attrs["ptde"]["notices"])

    adata.obs["donor"] = np.random.default_rng(0).choice(["a", "b", "c"], 300)
    adata.obs["cluster"] = adata.obs.time > 0.5
    assert "'batch' looks like a batch" in notices() and notices().count("looks like") == 1
    assert "looks like" not in notices(covariates="batch")
    finer = adata.obs.batch.astype(str) + adata.obs.donor
    assert "looks like" not in notices(covariates=finer.to_numpy())


def test_it_is_said_when_no_gene_could_be_tested(adata):
    result = association_test(adata, "time", min_cells=301)
    assert "no gene" in " ".join(result.attrs["ptde"]["notices"]).lower()


def test_progenitors_belong_to_a_rare_fate_and_cells_of_another_fate_do_not():
    rng = np.random.default_rng(0)
    time, is_rare = rng.random(1000), rng.random(1000) < 0.15
    decided = ((time - 0.5) / 0.2).clip(0, 1)
    chance = 0.1 * (1 - decided) + decided * is_rare
    fates = pd.DataFrame({"rare": chance, "common": 1 - chance})
    rare, common = find_lineages(as_dataset(np.ones((1000, 2))), time, fates, 0.5)[0]
    for lineage, takes_it in ((rare, is_rare), (common, ~is_rare)):
        is_member = np.isin(np.arange(1000), lineage.cells)
        assert is_member[time < 0.5].all()
        np.testing.assert_array_equal(is_member[time > 0.7], takes_it[time > 0.7])


@pytest.mark.parametrize("unit", [1, 100])
def test_weights_that_start_at_one_meet_the_plain_threshold(unit):
    rng = np.random.default_rng(0)
    time, weights = rng.random(500).round(1), rng.uniform(-0.5, 1.5, 500).clip(0, 1)
    (lineage,), _ = find_lineages(as_dataset(np.ones((500, 2))), time, unit * weights, unit * 0.7)
    np.testing.assert_array_equal(lineage.cells, np.flatnonzero(weights >= 0.7))
