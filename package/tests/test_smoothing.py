import os
import runpy
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

import ptde


@pytest.fixture(scope="module")
def means():
    rng = np.random.default_rng(0)
    return np.exp(rng.normal(0, 0.3, (300, 3)) @ rng.normal(size=(3, 200)) + rng.normal(size=200))


@pytest.fixture(scope="module")
def counts(means):
    return np.random.default_rng(1).poisson(means).astype(float)


def by_definition(counts, k):
    """Dense and quadratic, with ties going to the earlier cell."""
    pooled = counts
    for step in range(1, int(np.ceil(np.log2(k))) + 1):
        totals = pooled.sum(axis=1, keepdims=True)
        scaled = pooled * np.median(totals) / totals
        pca = PCA(10, svd_solver="randomized", random_state=0)
        scores = pca.fit_transform(np.sqrt(scaled) + np.sqrt(scaled + 1))
        order = cdist(scores, scores).round(8).argsort(axis=1, kind="stable")
        pooled = counts[order[:, : min(2**step, k)]].sum(axis=1)
    return pooled


@pytest.mark.parametrize("k", [1, 2, 3, 8, 11])
def test_equals_the_definition(counts, k):
    np.testing.assert_array_equal(ptde.knn_smooth(counts, k, dither=0), by_definition(counts, k))


@pytest.mark.parametrize(("k", "share"), [(2, 1), (4, 0.98)])
def test_agrees_with_the_authors_code(counts, k, share):
    """From the second round on, some cells coincide, and rounding settles their code's ties."""
    path = os.environ.get("PTDE_KNN_SMOOTH")
    if not path or not Path(path).is_file():
        pytest.skip("set PTDE_KNN_SMOOTH to knn_smooth.py from yanailab/knn-smoothing")
    theirs = runpy.run_path(path)["knn_smoothing"](counts.T, k, d=10, dither=0, seed=0).T
    assert (ptde.knn_smooth(counts, k, dither=0) == theirs).all(axis=1).mean() >= share


def test_removes_noise(counts, means):
    def error(values):
        shares = [x / x.sum(axis=1, keepdims=True) for x in (values, means)]
        return np.square(np.sqrt(shares[0]) - np.sqrt(shares[1])).mean()

    assert error(ptde.knn_smooth(counts, 8)) < error(counts) / 4


def test_each_cell_is_among_its_own_neighbours(counts):
    # A gene that one cell alone has shows where that cell went.
    marked = np.hstack([counts, np.eye(len(counts))])
    pooled = ptde.knn_smooth(marked, 5)
    members = pooled[:, counts.shape[1] :]
    assert (np.diag(members) == 1).all()
    assert ((members == 1).sum(axis=1) == 5).all()
    np.testing.assert_array_equal(pooled, members @ marked)


def test_the_seed_decides_the_dither(counts):
    first, again, other = (ptde.knn_smooth(counts, 4, seed=seed) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_every_form_of_input_gives_the_same_and_is_unchanged(counts, tmp_path):
    expected = ptde.knn_smooth(counts, 4)
    csr = sparse.csr_matrix(counts, dtype=np.float32)
    anndata.AnnData(csr).write_h5ad(tmp_path / "counts.h5ad")
    backed = anndata.read_h5ad(tmp_path / "counts.h5ad", backed="r")
    for data in (csr, sparse.csc_array(counts), counts.astype(np.int16), backed):
        np.testing.assert_array_equal(ptde.knn_smooth(data, 4), expected)
    np.testing.assert_array_equal(csr.toarray(), counts)

    adata = anndata.AnnData(np.log1p(counts), layers={"counts": csr})
    np.testing.assert_array_equal(ptde.knn_smooth(adata, 4, layer="counts"), expected)
    frame = pd.DataFrame(counts).add_prefix("gene").add_prefix("cell", axis=0)
    labelled = pd.DataFrame(expected, frame.index, frame.columns)
    pd.testing.assert_frame_equal(ptde.knn_smooth(frame, 4), labelled)


@pytest.mark.parametrize(
    "options", [{"k": 0}, {"k": 301}, {"k": 2.5}, {"n_components": 201}, {"dither": -1}]
)
def test_refuses_bad_options(counts, options):
    with pytest.raises(ptde.InputError, match=f"^{next(iter(options))} must"):
        ptde.knn_smooth(counts, **{"k": 4} | options)


def test_refuses_what_it_cannot_smooth(counts):
    with pytest.raises(ptde.InputError, match=r"raw counts.*layer"):
        ptde.knn_smooth(np.log1p(counts), 4)
    with pytest.raises(ptde.InputError, match="no counts"):
        ptde.knn_smooth(np.vstack([counts, np.zeros(200)]), 4)
    with pytest.raises(ptde.InputError, match="GB"):
        ptde.knn_smooth(sparse.csr_matrix((1_000_000, 10_000_000)), 4)
