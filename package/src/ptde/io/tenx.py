"""Cell Ranger's matrices: a Matrix Market folder or an HDF5 file, of any version."""

import logging
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.io import mminfo

from ptde.errors import InputError, reading, some_of
from ptde.io.matrix_market import read_matrix_market
from ptde.matrix.structure import check_structure

logger = logging.getLogger("ptde")
_MOST_ENTRIES_A_BYTE = 516  # an entry takes 2 bytes or more, and gzip packs 1,032 to 1 at best


def folder_files(path: Path) -> tuple[Path, Path, Path]:
    """The matrix, barcodes and features of a folder, or of one matrix file in it."""
    folder = path if path.is_dir() else path.parent
    matrices = [path]
    if path.is_dir():
        matrices = sorted(folder.glob("*matrix.mtx")) or sorted(folder.glob("*matrix.mtx.gz"))
    if not matrices:
        raise InputError(
            f"{path} is neither a Zarr store nor a 10x folder: it has no matrix.mtx or "
            "matrix.mtx.gz."
        )
    if len(matrices) > 1:
        names = some_of([matrix.name for matrix in matrices])
        raise InputError(f"{path} holds several matrices: {names}. Give the path of one.")
    # GEO puts the sample's name before each file's.
    prefix = matrices[0].name.rpartition("matrix.mtx")[0]

    def beside(*stems: str) -> Path:
        names = [f"{prefix}{stem}.tsv{ending}" for stem in stems for ending in ("", ".gz")]
        for name in names:
            if (folder / name).is_file():
                return folder / name
        raise InputError(f"{matrices[0]} needs one of {some_of(names)} beside it.")

    return matrices[0], beside("barcodes"), beside("features", "genes")


def read_folder(path: Path) -> AnnData:
    matrix_file, barcode_file, feature_file = folder_files(path)
    barcodes, features = _read_list(barcode_file), _read_list(feature_file)
    with reading(matrix_file, "a Matrix Market file"):
        n_features, n_cells, n_entries, *_ = mminfo(matrix_file)
    if (n_cells, n_features) != (len(barcodes), len(features)):
        raise InputError(
            f"{matrix_file} has {n_features:,} features by {n_cells:,} cells, but "
            f"{feature_file.name} has {len(features):,} lines and {barcode_file.name} has "
            f"{len(barcodes):,}. Those two files must have no header."
        )
    if n_entries > _MOST_ENTRIES_A_BYTE * matrix_file.stat().st_size:
        raise InputError(f"{matrix_file} is too small for the {n_entries:,} entries it claims.")
    with reading(matrix_file, "a Matrix Market file"):
        matrix = read_matrix_market(matrix_file).T.tocsr()
    symbols = features.get(1, features[0])
    return _genes_only(path, matrix, barcodes[0], symbols, features.get(2))


def matrix_group(path: Path, file: h5py.File) -> h5py.Group:
    groups = [key for key in file if isinstance(file[key], h5py.Group) and "indptr" in file[key]]
    if "matrix" not in groups and len(groups) != 1:
        raise InputError(
            f"{path} is neither an AnnData file nor a 10x file with one matrix. "
            f"It holds {some_of(list(file)) or 'nothing'}."
        )
    return file["matrix" if "matrix" in groups else groups[0]]


def read_group(path: Path, group: h5py.Group) -> AnnData:
    def text(key: str) -> pd.Series:
        return pd.Series(group[key].asstr("utf-8")[:])

    n_features, n_cells = group["shape"][:]
    arrays = tuple(group[key][:] for key in ("data", "indices", "indptr"))
    matrix = sparse.csr_matrix(arrays, shape=(n_cells, n_features))
    check_structure(matrix)
    if matrix.dtype.kind not in "iuf" or matrix.nnz != len(arrays[0]):
        raise InputError(f"{path} is damaged: its values are not numbers, or do not match indptr.")
    if "features" not in group:  # Cell Ranger 2
        return _genes_only(path, matrix, text("barcodes"), text("gene_names"), None)
    kinds = text("features/feature_type")
    return _genes_only(path, matrix, text("barcodes"), text("features/name"), kinds)


def _read_list(path: Path) -> pd.DataFrame:
    with reading(path, "a list of names"):
        return pd.read_csv(path, sep="\t", header=None, dtype=str, na_filter=False)


def _genes_only(
    path: Path,
    matrix: sparse.csr_matrix,
    cells: pd.Series,
    genes: pd.Series,
    kinds: pd.Series | None,
) -> AnnData:
    """Antibody, guide and peak counts would distort the depth score."""
    if kinds is not None and kinds.nunique() > 1:
        keep = np.asarray(kinds == "Gene Expression")
        if not keep.any():
            raise InputError(f"{path} has no 'Gene Expression', only {some_of(kinds.unique())}.")
        logger.info("Left out features of type %s.", some_of(kinds[~keep].unique()))
        matrix, genes = matrix[:, keep], genes[keep]
    return AnnData(
        matrix, obs=pd.DataFrame(index=cells.tolist()), var=pd.DataFrame(index=genes.tolist())
    )
