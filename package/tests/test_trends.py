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
        "wave": "other",
    }.items():
        assert set(of(kind)["shape"]) == {shape}
    assert (of("flat")["shape"] == "up").mean() < 0.02
    assert abs(of("flat").log2_fold_change.median()) < 0.05


def test_without_adjustment_flat_genes_rise_with_depth(planted):
    result = ptde.association_test(planted, "time", depth=None)[planted.var.kind == "flat"]
    assert (result["shape"] == "up").mean() > 0.9


def test_fold_change_of_log_values_is_on_the_linear_scale(planted):
    result = ptde.association_test(log_normalised(planted), "time", depth=None)
    np.testing.assert_allclose(result.log2_fold_change[planted.var.kind == "up"], 1, atol=0.5)


def test_trend_table_follows_the_planted_curve(planted):
    table = ptde.trends(planted, "time", genes="30")
    assert list(table.columns) == ["gene", "pseudotime", "expression"]
    truth = (
        2 * bump((table.pseudotime - 10) / 50, 0.3) * np.exp(0.35**2 / 2) * 1.05
    )  # at mean depth
    np.testing.assert_allclose(
        table.expression, truth, rtol=0.25
    )  # smoothing flattens a narrow peak


def test_trends_of_rare_genes_stay_in_range():
    adata = trajectory(800, 300, drift=8, batches=4)
    rare = sparse.random_array((800, 3000), density=0.008, rng=np.random.default_rng(0)).ceil()
    table = ptde.trends(
        sparse.hstack([rare, adata.X]),
        adata.obs.time,
        covariates=adata.obs.batch,
        genes=range(3000),
    )
    assert table.expression.max() < 1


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
