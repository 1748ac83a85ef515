import anndata
import numpy as np
import pytest
from scipy import stats

from benchmark.data import pseudotime
from benchmark.data.scenarios import simulate


@pytest.fixture(scope="module")
def adata():
    return simulate(n_cells=600, n_genes=2000, seed=0)[0]


def test_the_curve_follows_an_arc_that_no_axis_orders():
    rng = np.random.default_rng(0)
    angle = rng.uniform(-2, 2, 3000)
    points = np.column_stack([np.sin(angle), np.cos(angle)]) + rng.normal(0, 0.03, (3000, 2))
    assert abs(stats.pearsonr(pseudotime.principal_curve(points), angle).statistic) > 0.995


def test_recovers_simulated_time_without_ties_or_side_effects(adata):
    before = adata.X.copy()
    time = pseudotime.infer(adata.X, seed=0)
    assert abs(stats.spearmanr(time, adata.obs["pseudotime"]).statistic) > 0.93
    assert (time.min(), time.max()) == (0, 1)
    assert len(np.unique(time)) > 0.9 * len(time)
    assert (before != adata.X).nnz == 0


def test_agrees_with_slingshots_published_pseudotime(real_data):
    pancreas = anndata.read_h5ad(real_data / "pancreas_15958genes.h5ad")
    lineage = pancreas[pancreas.obs["pseudotime_lineage1"].notna()]
    time = pseudotime.infer(lineage.X, seed=0)
    assert abs(stats.spearmanr(time, lineage.obs["pseudotime_lineage1"]).statistic) > 0.95


@pytest.mark.parametrize("direction", [1, -1])
def test_subsamples_differ_and_run_like_the_original(adata, direction):
    original = direction * adata.obs["pseudotime"].to_numpy()
    times = pseudotime.subsamples(adata.X, original, n=3, seed=0)
    kept = np.isfinite(times)
    assert kept.sum(axis=1).tolist() == [480] * 3
    assert (kept[0] != kept[1]).any()
    for time in times:
        assert stats.spearmanr(time, original, nan_policy="omit").statistic > 0.9
