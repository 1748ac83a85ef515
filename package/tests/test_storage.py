"""However a matrix is stored, the result is the same and the matrix is untouched."""

import os
import pickle
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from scipy import sparse
from truth import assert_same, log_normalised, trajectory

import ptde
from ptde import engine
from ptde.inputs import limits
from ptde.matrix import gathering, layout, scratch, sources, spill


@pytest.fixture(scope="module", params=["counts", "log-normalised"])
def adata(request):
    adata = trajectory(3000, 260, drift=4, n_changing=40)
    adata.X.data = np.minimum(adata.X.data, 100)
    adata.obs.iloc[::9, 0] = np.nan
    return adata if request.param == "counts" else log_normalised(adata)


def both_tests(data, adata, **options):
    time = adata.obs.time.to_numpy()
    return pd.concat(
        [
            ptde.association_test(data, time, depth=depth, **options).reset_index(drop=True)
            for depth in (None, "auto")
        ]
    )


def unsorted(x):
    return x[:, ::-1].sorted_indices()[:, ::-1]


def with_duplicates(x):
    halves = (np.repeat(x.data / 2, 2), np.repeat(x.indices, 2), x.indptr * 2)
    return type(x)(halves, shape=x.shape)


def with_stored_zeros(x):
    full = sparse.csr_matrix(np.ones(x.shape, x.dtype))
    full.data[:] = x.toarray().ravel()
    return full


def with_long_indices(x):
    x = x.copy()
    x.indices, x.indptr = x.indices.astype(np.int64), x.indptr.astype(np.int64)
    return x


def read_only(x):
    x = x.toarray()
    x.flags.writeable = False
    return x


LAYOUTS = {
    "csc": sparse.csc_matrix,
    "csr array": sparse.csr_array,
    "coo": sparse.coo_array,
    "dense": lambda x: x.toarray(),
    "fortran": lambda x: x.toarray(order="F"),
    "np.matrix": lambda x: x.todense(),
    "strided": lambda x: np.repeat(x.toarray(), 2, axis=1)[:, ::2],
    "read-only": read_only,
    "big-endian": lambda x: x.toarray().astype(">f4"),
    "float64": lambda x: x.astype(np.float64),
    "unsorted": unsorted,
    "duplicates": with_duplicates,
    "duplicates in csc": lambda x: with_duplicates(x.tocsc()),
    "stored zeros": with_stored_zeros,
    "long indices": with_long_indices,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(adata, layout):
    data = LAYOUTS[layout](adata.X)
    before = pickle.dumps(data)
    assert_same(both_tests(data, adata), both_tests(adata.X, adata))
    assert pickle.dumps(data) == before


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2"])
def test_dtypes(dtype):
    adata = trajectory(200, 260)
    dense = np.minimum(adata.X.toarray(), 100)
    assert_same(both_tests(dense.astype(dtype), adata), both_tests(dense, adata))


def test_views_and_tables(adata):
    view = adata[100:, 5:]
    expected = ptde.association_test(view.copy(), "time")
    assert_same(ptde.association_test(view, "time"), expected)
    assert view.is_view
    table = view.to_df()
    assert_same(ptde.association_test(table, adata.obs.time), expected)
    assert_same(
        ptde.association_test(table.astype(pd.SparseDtype("float32", 0)), adata.obs.time), expected
    )


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(layout, "SLAB_ENTRIES", 9000)
    monkeypatch.setattr(gathering, "_TRANSPOSED_AT_ONCE", 2000)
    monkeypatch.setattr(engine, "_BUFFER_BYTES", 300_000)
    monkeypatch.setattr(spill, "_TILE_LINES", 100)
    monkeypatch.setattr(scratch, "KEPT_IN_MEMORY", 1000)
    monkeypatch.setattr(sources, "LOADED_WHOLE", 0)


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix])
def test_threads_and_chunk_sizes(adata, n_jobs, layout, request):
    expected = both_tests(adata.X, adata, n_jobs=1)
    request.getfixturevalue("small_pieces")
    assert_same(both_tests(layout(adata.X), adata, n_jobs=n_jobs), expected)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, LAYOUTS["dense"]])
@pytest.mark.parametrize("store", [h5py.File, zarr.open_group])
def test_on_disk(adata, tmp_path, store, layout, streamed, request):
    expected = both_tests(adata.X, adata, genes=[200, 3, 90])
    group = store(tmp_path / "store", mode="w")
    anndata.io.write_elem(group, "X", layout(adata.X))
    on_disk = group["X"] if hasattr(group["X"], "shape") else anndata.io.sparse_dataset(group["X"])
    if streamed:
        request.getfixturevalue("small_pieces")
    assert_same(both_tests(on_disk, adata, genes=[200, 3, 90]), expected)


@pytest.mark.parametrize(
    "name",
    ["unsorted", "duplicates", "duplicates in csc", "stored zeros", "long indices", "float64"],
)
def test_odd_storage_on_disk(adata, tmp_path, name, small_pieces):
    group = h5py.File(tmp_path / "store", mode="w")
    anndata.io.write_elem(group, "X", LAYOUTS[name](adata.X))
    assert_same(
        both_tests(anndata.io.sparse_dataset(group["X"]), adata), both_tests(adata.X, adata)
    )


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix])
def test_a_bad_value_in_a_later_tile_is_found(tmp_path, layout, small_pieces):
    adata = trajectory(600)
    values = adata.X.toarray()
    values[590, 150] = np.nan
    adata.X = layout(values)
    adata.write_h5ad(tmp_path / "data.h5ad")
    with pytest.raises(ptde.InputError, match=adata.var_names[150]):
        ptde.association_test(anndata.read_h5ad(tmp_path / "data.h5ad", backed="r"), "time")


def test_backed_anndata(adata, tmp_path, small_pieces):
    adata.write_h5ad(tmp_path / "data.h5ad")
    backed = anndata.read_h5ad(tmp_path / "data.h5ad", backed="r")
    assert_same(ptde.association_test(backed, "time"), ptde.association_test(adata, "time"))


def test_a_sparse_matrix_is_not_densified():
    rng = np.random.default_rng(0)
    data = sparse.random_array((50_000, 5000), density=0.001, format="csr", rng=rng).ceil()
    time = rng.random(50_000)
    ptde.association_test(data[:, :300], time)
    tracemalloc.start()
    ptde.association_test(data, time)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000 * 5000 / 4


@pytest.mark.parametrize("index", [-1, 10_000])
def test_a_corrupt_matrix_is_refused(index):
    adata = trajectory(50)
    adata.X.indices[7] = index
    with pytest.raises(ptde.InputError, match="corrupt"):
        ptde.association_test(adata, "time")


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("array", ["indices", "indptr"])
@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix])
def test_a_corrupt_file_is_refused(tmp_path, layout, array, streamed, request):
    adata, group = trajectory(150), h5py.File(tmp_path / "store", mode="w")
    anndata.io.write_elem(group, "X", layout(adata.X))
    group["X"][array][7] = 2**30
    if streamed:
        request.getfixturevalue("small_pieces")
    with pytest.raises(ptde.InputError, match="corrupt"):
        both_tests(anndata.io.sparse_dataset(group["X"]), adata)


def test_damage_is_found_before_scipy_converts_a_matrix():
    matrix = trajectory(50).X.tocoo()
    matrix.row[7] = 2**30
    with pytest.raises(ptde.InputError, match="corrupt"):
        ptde.association_test(matrix, np.arange(50))
    with pytest.raises(ptde.InputError, match="corrupt"):
        ptde.knn_smooth(matrix, 2)


def test_no_odd_value_or_index_passes_a_bound():
    """In a process of its own, as numba reads the setting when it compiles."""
    command = [sys.executable, Path(__file__).with_name("odd_matrices.py"), "0", "150"]
    environment = {**os.environ, "NUMBA_BOUNDSCHECK": "1"}
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-10:] + run.stderr
    assert run.stdout.endswith("seed 149\n")


def test_too_little_temporary_space(adata, small_pieces, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=10)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(ptde.InputError, match="TMPDIR"):
        both_tests(unsorted(adata.X), adata)


def test_sizes_past_the_limits(monkeypatch):
    with pytest.raises(ptde.InputError, match="the limit is 100,000,000"):
        ptde.association_test(sparse.csc_array((10**8 + 1, 3)), [])
    memory = limits.psutil.virtual_memory()._replace(available=10**8)
    monkeypatch.setattr(limits.psutil, "virtual_memory", lambda: memory)
    with pytest.raises(ptde.InputError, match="GB of memory"):
        ptde.association_test(sparse.csc_array((10**7, 3)), [])
