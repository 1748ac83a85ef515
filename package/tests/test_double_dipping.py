import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.decomposition import PCA

import ptde
from ptde.inputs.types import Arguments
from ptde.matrix.columns import copy_columns
from ptde.simulation import CountModel, draw, spline_basis
from ptde.tools.association import association_result
from ptde.tools.synthetic_null import embed

N_CELLS, N_GENES, N_LINKED = 300, 250, 60


def first_component(adata):
    values = np.log1p(sparse.csr_matrix(adata.X).toarray())
    return PCA(1, random_state=0).fit_transform(values - values.mean(axis=1, keepdims=True))[:, 0]


def simulate(structure, seed=0):
    """The first N_LINKED genes follow a trajectory, a Gaussian factor, a batch or nothing."""
    rng = np.random.default_rng(seed)
    time, batch = rng.random(N_CELLS), rng.integers(2, size=N_CELLS)
    trends, loadings = np.zeros((N_GENES, 9)), np.zeros((N_GENES, 1))
    if structure == "trajectory":
        peaks = np.linspace(-2, 9, N_LINKED)[:, None]
        trends[:N_LINKED, :8] = 2 * np.exp(-((np.arange(8) - peaks) ** 2) / 10)
    elif structure == "factor":
        loadings[:N_LINKED] = rng.choice([-0.6, 0.6], (N_LINKED, 1))
    elif structure == "batch":
        trends[:, 8] = rng.normal(0, 0.5, N_GENES)
    model = CountModel(trends, np.full(N_GENES, 0.2), loadings)
    design = np.column_stack([spline_basis(time), batch])
    adata = anndata.AnnData(draw(model, design, rng.lognormal(0, 0.2, N_CELLS), seed=rng))
    adata.obs["batch"] = pd.Categorical(batch)
    return adata


def test_cross_fitting_restores_the_null_that_double_dipping_breaks():
    data = [simulate(None, seed) for seed in range(8)]
    naive = pd.concat(ptde.association_test(adata, first_component(adata)) for adata in data)
    fitted = pd.concat(ptde.cross_fit_test(adata, first_component) for adata in data)
    assert (naive["pvalue_uncorrected"] < 0.05).mean() > 0.12
    assert (naive["pvalue"] < 0.05).mean() < 0.07
    assert 0.03 < (fitted["pvalue"] < 0.05).mean() < 0.07


def test_each_gene_is_tested_against_a_time_that_never_saw_it():
    adata = simulate("trajectory")
    adata.obsm["X_pca"], adata.layers["copy"], adata.raw = np.ones((N_CELLS, 2)), adata.X, adata
    seen, times = [], []

    def infer(others):
        assert not others.obsm
        assert "copy" not in others.layers
        assert others.raw is None
        seen.append(others.var_names)
        time = first_component(others)
        times.append(time * np.sign(time @ (times or [time])[0]))
        return times[-1]

    result = ptde.cross_fit_test(adata, infer, n_folds=3)
    assert result.index.tolist() == adata.var_names.tolist()
    assert len(seen) == 3
    for fold, (names, time) in enumerate(zip(seen, times, strict=True)):
        held_out = result[result["fold"] == fold]
        assert set(held_out.index) == set(adata.var_names) - set(names)
        direct = association_result(Arguments(adata, time, is_held_out=True)).table
        direct = direct.loc[held_out.index]
        np.testing.assert_array_equal(held_out["pvalue"], direct["pvalue"])


def test_a_reversed_fold_does_not_swap_up_and_down():
    adata, signs = simulate("trajectory"), iter([1, -1, 1, -1, -1])
    axis = first_component(adata)
    result = ptde.cross_fit_test(adata, lambda _: next(signs) * axis).iloc[:10]
    expected = ptde.association_test(adata, axis).iloc[:10]
    assert (np.sign(result["log2_fold_change"]) == np.sign(expected["log2_fold_change"])).all()


@pytest.mark.parametrize("test", [ptde.cross_fit_test, ptde.synthetic_null_test])
def test_a_pipeline_may_work_in_place_on_any_form_of_input(test):
    def infer(adata):
        time = pd.Series(first_component(adata), adata.obs_names)
        time.iloc[:20] = np.nan
        adata.X *= 0
        adata.obs["batch"] = 0
        return time[::-1]

    adata = simulate("trajectory")
    before = adata.copy()
    expected = test(adata, infer)
    assert (adata.X != before.X).nnz == 0
    assert adata.obs.equals(before.obs)
    assert (expected["n_cells"] == N_CELLS - 20).all()
    layered = anndata.AnnData(adata.X.log1p(), layers={"counts": adata.X.tocsc()})
    for result in (test(adata.X.toarray(), infer), test(layered, infer, layer="counts")):
        np.testing.assert_allclose(result["qvalue"], expected["qvalue"], rtol=1e-6)


def test_the_synthetic_null_sees_through_correlated_genes_that_fool_cross_fitting():
    results = [ptde.synthetic_null_test(simulate("factor", s), first_component) for s in range(4)]
    assert all((result["pvalue"] < 1e-4).sum() > 50 for result in results)
    assert sum((result["qvalue"] < 0.05).any() for result in results) <= 1
    assert (pd.concat(results)["contrast_pvalue"] < 0.05).mean() < 0.07


def test_the_synthetic_null_keeps_a_real_trajectory():
    adata = simulate("trajectory")
    adata.X = adata.X.multiply(np.arange(N_GENES) < N_GENES - 1).tocsr()
    result = ptde.synthetic_null_test(adata, first_component)
    assert (result["trajectory_pvalue"] == 1 / 21).all()
    assert (result["qvalue"].iloc[:N_LINKED] < 0.05).mean() > 0.9
    assert (result["qvalue"].iloc[N_LINKED:] < 0.05).mean() < 0.05
    assert result.iloc[-1][["pvalue", "qvalue", "contrast_pvalue"]].isna().all()


def test_synthetic_cells_keep_their_batch():
    adata, separation = simulate("batch"), []

    def infer(cells):
        time = first_component(cells)
        separation.append(abs(np.corrcoef(time, cells.obs["batch"].cat.codes)[0, 1]))
        return time

    ptde.synthetic_null_test(adata, infer, covariates="batch")
    assert min(separation) > 0.9


def test_the_pancreas_lineage_beats_its_synthetic_null(real_data):
    pancreas = anndata.read_h5ad(real_data / "pancreas_15958genes.h5ad")
    lineage = pancreas[pancreas.obs["pseudotime_lineage2"].notna()].copy()[::2, ::10].copy()
    # Real depths differ so much that the first component needs normalised counts.
    result = ptde.synthetic_null_test(lineage, lambda cells: embed(cells.X, seed=0)[:, 0])
    assert (result["qvalue"] < 0.05).sum() > 100


def never(_):
    raise AssertionError("the mistake should be found before any inference")


@pytest.mark.parametrize(
    ("test", "infer", "options", "message"),
    [
        (ptde.cross_fit_test, "pseudotime", {}, "must be a function"),
        (ptde.cross_fit_test, lambda _: None, {}, "must return one pseudotime"),
        (ptde.cross_fit_test, lambda _: np.arange(5), {}, "5 values"),
        (ptde.cross_fit_test, never, {"n_folds": 1}, "n_folds"),
        (ptde.cross_fit_test, never, {"covariates": "bacth"}, "batch"),
        (ptde.synthetic_null_test, never, {"n_draws": 5}, "n_draws"),
        (ptde.synthetic_null_test, never, {"layer": "logged"}, "raw counts"),
    ],
)
def test_bad_input_is_named(test, infer, options, message):
    adata = simulate(None)
    adata.layers["logged"] = adata.X.log1p()
    with pytest.raises(ptde.InputError, match=message):
        test(adata, infer, **options)


def test_depth_none_may_be_spelled_as_in_association_test():
    counts = np.random.default_rng(0).poisson(2, (60, 10))
    spelled, plain = (
        ptde.cross_fit_test(counts, lambda cells: np.arange(60), depth=depth)
        for depth in ("none", None)
    )
    assert spelled.pvalue.notna().all() and spelled.equals(plain)


@pytest.mark.parametrize("dtype", [np.float32, np.int64, bool])
def test_the_copy_for_infer_is_scipys(dtype):
    rng = np.random.default_rng(0)
    matrix = sparse.csr_matrix(rng.poisson(0.3, (40, 9)).astype(dtype))
    is_kept = np.arange(9) % 4 > 0
    copy = copy_columns(matrix, is_kept)
    assert copy.dtype == dtype and not np.shares_memory(copy.data, matrix.data)
    np.testing.assert_array_equal(copy.toarray(), matrix.toarray()[:, is_kept])
