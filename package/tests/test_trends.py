import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from truth import counts, log_normalised, trajectory

import ptde


def bump(time, centre):
    return 1 + 3 * np.exp(-0.5 * ((time - centre) / 0.12) ** 2)


PLANTED = {
    "up": lambda t: 2**t,
    "down": lambda t: 2**-t,
    "flat": lambda t: np.ones_like(t),
    "early": lambda t: bump(t, 0.3),
    "late": lambda t: bump(t, 0.65),
    "dip": lambda t: 1 / bump(t, 0.5),
    "wave": lambda t: 2 + np.sin(4 * np.pi * t),
}


@pytest.fixture(scope="module")
def planted():
    """Ten genes of each kind among flat ones, with depth tripling over a time from 10 to 60."""
    rng = np.random.default_rng(0)
    time = rng.random(3000)
    depth = rng.lognormal(0, 0.35, 3000) * 3 ** (time - 0.5)
    means = np.column_stack([2 * shape(time) for shape in PLANTED.values() for _ in range(10)])
    means = np.hstack([means, np.tile(rng.lognormal(-0.5, 1, 600), (3000, 1))]) * depth[:, None]
    var = pd.DataFrame({"kind": [*np.repeat(list(PLANTED), 10), *["flat"] * 600]}).rename(index=str)
    obs = pd.DataFrame({"time": 10 + 50 * time}).rename(index=str)
    return anndata.AnnData(sparse.csr_matrix(counts(rng, means)), obs=obs, var=var)


@pytest.mark.parametrize("prepare", [lambda adata: adata, log_normalised])
def test_summaries_under_depth_drift(planted, prepare):
    result = ptde.association_test(prepare(planted), "time").groupby(planted.var.kind)
    of = result.get_group
    np.testing.assert_allclose(of("up").log2_fold_change, 1, atol=0.5)
    np.testing.assert_allclose(of("down").log2_fold_change, -1, atol=0.5)
    np.testing.assert_allclose(of("early").peak, 10 + 50 * 0.3, atol=0.07 * 50)
    np.testing.assert_allclose(of("late").peak, 10 + 50 * 0.65, atol=0.07 * 50)
    for kind, shape in {
        "up": "up",
        "down": "down",
        "early": "peak",
        "dip": "dip",
        "wave": "complex",
    }.items():
        assert set(of(kind)["shape"]) == {shape}
    assert (of("flat")["shape"] == "flat").mean() > 0.92
    assert of("flat").onset[of("flat")["shape"] == "flat"].isna().all()
    np.testing.assert_allclose(of("early").onset, 10 + 50 * (0.3 - 0.14), atol=0.05 * 50)
    np.testing.assert_allclose(of("late").log2_range, 2, atol=0.5)
    assert of("late").score.between(1.2, 2.1).all()
    assert of("flat").score.quantile(0.9) < 0.05
    assert abs(of("flat").log2_fold_change.median()) < 0.05


def test_without_adjustment_flat_genes_rise_with_depth(planted):
    result = ptde.association_test(planted, "time", depth=None)[planted.var.kind == "flat"]
    assert (result["shape"] == "up").mean() > 0.9


def test_fold_change_of_log_values_is_on_the_linear_scale(planted):
    result = ptde.association_test(log_normalised(planted), "time", depth=None)
    np.testing.assert_allclose(result.log2_fold_change[planted.var.kind == "up"], 1, atol=0.5)


def test_trend_table_follows_the_planted_curve(planted):
    table = ptde.trends(planted, "time", genes="30")
    assert list(table.columns) == ["gene", "pseudotime", "expression", "lower", "upper"]
    mean_depth = np.exp(0.35**2 / 2) * 1.05
    truth = 2 * bump((table.pseudotime - 10) / 50, 0.3) * mean_depth
    np.testing.assert_allclose(table.expression, truth, rtol=0.2)


def test_trends_of_rare_genes_stay_near_their_mean():
    adata = trajectory(800, 300, drift=8, batches=4)
    depth = np.asarray(adata.X.sum(axis=1)).reshape(-1, 1)
    means = np.tile(0.008 * depth / depth.mean(), 3000)
    rare = sparse.csr_array(np.random.default_rng(0).poisson(means))
    table = ptde.trends(
        sparse.hstack([rare, adata.X]),
        adata.obs.time,
        covariates=adata.obs.batch,
        genes=range(3000),
    )
    ratios = table.expression / 0.008
    assert 0.8 < ratios.median() < 1.3
    assert ratios.quantile(0.99) < 4
    assert (table.lower > 0.008).mean() < 0.04


def uneven_times(rng):
    return np.r_[rng.uniform(0, 0.6, 160), rng.uniform(0.6, 1, 1840)]


@pytest.mark.parametrize("draw_times", [lambda rng: rng.random(2000), uneven_times])
def test_bands_cover_the_truth(draw_times):
    rng = np.random.default_rng(0)
    time, levels = draw_times(rng), np.geomspace(0.1, 10, 12)

    def means(t):
        return np.column_stack([level * f(t) for f in PLANTED.values() for level in levels])

    table = ptde.trends(counts(rng, means(time)), time, depth=None)
    truth = means(table.pseudotime.unique()).T.ravel()
    assert 0.88 < ((table.lower < truth) & (truth < table.upper)).mean() < 0.98
    assert np.abs(np.log(table.expression / truth)).mean() < 0.12


def test_a_switch_stays_sharp():
    rng = np.random.default_rng(0)
    time = rng.random(2000)
    table = ptde.trends(counts(rng, np.where(time > 0.5, 20, 0.5)[:, None]), time, depth=None)
    away = table[abs(table.pseudotime - 0.5) > 0.05]
    np.testing.assert_allclose(away.expression, np.where(away.pseudotime > 0.5, 20, 0.5), rtol=0.4)


def test_a_peak_among_scarce_early_cells():
    rng = np.random.default_rng(1)
    time = uneven_times(rng)
    gene = rng.poisson(0.5 + 15 * np.exp(-(((time - 0.3) / 0.1) ** 2)))
    row = ptde.association_test(gene[:, None], time, depth=None).iloc[0]
    assert row["shape"] == "peak"
    assert row.peak == pytest.approx(0.3, abs=0.03)


def test_peak_and_onset_are_named_as_the_time_points_are(tmp_path):
    days, stage = ["0", "2", "3", "10", "21", "36"], np.arange(900) % 6
    means = np.array([[1, 1, 2, 9, 2, 1], [1, 9, 9, 9, 9, 14], [0] * 6]).T[stage]
    adata = anndata.AnnData(np.random.default_rng(1).poisson(means))
    adata.obs["day"] = pd.Categorical.from_codes(stage, days, ordered=True)
    result = ptde.association_test(adata, "day", depth=None, key_added="de")
    assert list(result.peak[:2]) == ["10", "36"] and list(result.onset[:2]) == ["10", "2"]
    assert list(result.sort_values("onset").index) == ["1", "0", "2"]
    adata.write_h5ad(tmp_path / "days.h5ad")
    stored = anndata.read_h5ad(tmp_path / "days.h5ad").uns["de"]["result"]
    pd.testing.assert_series_equal(stored.peak, result.peak, check_index=False)


@pytest.mark.parametrize("covariates", [None, "batch"])
def test_a_trend_does_not_depend_on_the_genes_beside_it(covariates):
    adata = trajectory(400, 30, batches=3, n_changing=10)
    whole = ptde.trends(adata, "time", depth=None, covariates=covariates).set_index("gene")
    for names in (adata.var_names[[3]], adata.var_names[5::2]):
        some = ptde.trends(adata, "time", depth=None, covariates=covariates, genes=names)
        pd.testing.assert_frame_equal(
            some.set_index("gene"), whole.loc[list(names)], check_exact=True
        )


@pytest.mark.parametrize("signed", [False, True])
def test_a_batch_that_comes_late_leaves_no_trend(signed):
    rng = np.random.default_rng(0)
    time = rng.random(3000)
    late = rng.random(3000) < 0.15 + 0.7 * time
    means = np.tile(np.where(late, 6.0, 2.0)[:, None], 40)
    values = rng.normal(means - 4, 1) if signed else counts(rng, means)
    table = ptde.trends(values, time, depth=None, covariates=late)
    truth = means.mean() - 4 * signed
    np.testing.assert_allclose(table.groupby("pseudotime").expression.mean(), truth, atol=0.12)
    assert ((table.lower < truth) & (truth < table.upper)).mean() > 0.93
    assert (table.upper - table.lower).median() < (0.25 if signed else 0.8)


@pytest.mark.parametrize("factor", [1e-12, 1.37, 1e12])
def test_the_unit_of_the_values_does_not_matter(factor):
    adata = trajectory(600, 20, n_changing=20)
    values = adata.to_df().astype(float) * np.pi * 100
    ours, scaled = (
        ptde.association_test(each, adata.obs.time, depth=None, values="linear")
        for each in (values, values * factor)
    )
    columns = ["log2_range", "score", "peak"]
    np.testing.assert_allclose(ours[columns], scaled[columns], atol=1e-5)


def test_min_fold_change_keeps_only_larger_changes():
    rng = np.random.default_rng(0)
    time, folds = rng.random(3000), np.repeat([1, 1.3, 1.5, 2.5], 100)
    values = counts(rng, 2 * folds ** (time[:, None] > 0.5))
    plain = ptde.association_test(values, time, depth=None)
    result = ptde.association_test(values, time, depth=None, min_fold_change=1.5)
    assert (plain.qvalue[folds > 1] < 0.05).all()
    assert (result.pvalue >= plain.pvalue).all()
    assert (result.qvalue[folds < 1.5] > 0.05).all()
    assert (result.pvalue[folds == 1.5] < 0.05).mean() < 0.1
    assert (result.qvalue[folds > 1.5] < 0.05).all()
    for bad in (0.58, np.nan, "2"):
        with pytest.raises(ptde.InputError, match="ratio of 1 or more"):
            ptde.association_test(values, time, depth=None, min_fold_change=bad)
    with pytest.raises(ptde.InputError, match="negative values"):
        ptde.association_test(values - 1, time, depth=None, min_fold_change=2)


def test_time_points_are_not_blurred():
    adata = trajectory(600, 5, time_points=4, n_changing=5)
    table = (
        ptde.trends(adata, "time", depth=None).pivot(index="pseudotime", columns="gene").expression
    )
    np.testing.assert_allclose(table, adata.to_df().groupby(adata.obs.time).mean(), rtol=1e-3)


def test_signed_values_have_a_shape_but_no_fold_change():
    adata = trajectory(1500, 1, batches=3)
    values = (
        -2 * adata.obs.time
        + 3 * adata.obs.batch.cat.codes
        + np.random.default_rng(0).normal(-3, 0.5, 1500)
    )
    row = ptde.association_test(
        values.to_frame(), adata.obs.time, depth=None, covariates=adata.obs.batch
    ).iloc[0]
    assert row["shape"] == "down" and np.isnan(row.log2_fold_change)


def test_effect_is_comparable_between_sparse_and_common_genes():
    rng = np.random.default_rng(0)
    time = np.arange(200_000) / 200_000
    genes = np.column_stack(
        [
            time > 0.99,
            time > 0.5,
            time,
            *(rng.random(200_000) < rate * time for rate in (0.01, 0.1)),
        ]
    )
    effect = ptde.association_test(genes, time, depth=None).effect
    np.testing.assert_allclose(effect[:3], 1)
    assert effect[3] == pytest.approx(effect[4], rel=0.2)


def test_pancreas_beta_cell_lineage(real_data):
    adata = anndata.read_h5ad(real_data / "pancreas_15958genes.h5ad")
    result = ptde.association_test(adata, "pseudotime_lineage2", genes=["Ins1", "Ins2", "Neurog3"])
    assert list(result["shape"]) == ["up", "up", "peak"]
    assert result.peak["Neurog3"] < result.peak[["Ins1", "Ins2"]].min()


def test_score_ranks_the_pancreas_regulators_first(real_data):
    adata = anndata.read_h5ad(real_data / "pancreas_15958genes.h5ad")
    result = ptde.association_test(adata, "pseudotime_lineage1")
    top = result.query("qvalue < 0.05").nlargest(100, "score").index
    assert {"Neurog3", "Fev", "Gcg"} <= set(top)
    assert top.str.match(r"Rp[sl]\d").sum() <= 5


def test_a_marker_of_eight_cells_scores_below_a_fivefold_change_in_many():
    rng = np.random.default_rng(0)
    time, x = np.linspace(0, 1, 1500), rng.poisson(1.0, (1500, 100))
    x[:, :2] = 0
    x[200:216:2, 0], x[:, 1] = 60, rng.poisson(np.where(time > 0.5, 5, 1))
    result = ptde.association_test(x, time)
    assert result.log2_range.iloc[0] > 6 and result.score.iloc[0] < 2 < result.score.iloc[1]
