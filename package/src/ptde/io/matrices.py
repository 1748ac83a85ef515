"""Choose the reader for a path."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import zarr
from anndata import AnnData

from ptde.errors import InputError, reading
from ptde.io import tenx
from ptde.io.cell_table import CellTable
from ptde.io.filters import extra_filters
from ptde.io.outputs import format_suffix
from ptde.io.stores import read_store
from ptde.io.text_matrix import read_text_matrix

_KIND_OF = {
    ".h5ad": "hdf5",
    ".h5": "hdf5",
    ".mtx": "10x",
    ".csv": "text",
    ".tsv": "text",
    ".txt": "text",
}
_SAVED_BY_R = (".rds", ".rda", ".rdata", ".robj", ".qs", ".h5seurat")


def kind_of(path: Path) -> str:
    if path.is_dir():
        is_zarr = any((path / marker).exists() for marker in ("zarr.json", ".zgroup"))
        return "zarr" if is_zarr else "10x"
    if format_suffix(path) in _SAVED_BY_R:
        raise InputError(
            f"{path} holds an R object, which only R can read. Export its counts and pseudotime "
            "as docs/recipes.md shows for Seurat and SingleCellExperiment."
        )
    if format_suffix(path) not in _KIND_OF:
        raise InputError(
            f"Cannot tell the format of {path}. Give an .h5ad file, a Zarr store, a 10x folder "
            "or .h5 file, or a .csv, .tsv or .txt matrix."
        )
    return _KIND_OF[format_suffix(path)]


def files_of(path: Path) -> list[Path]:
    """What must not be written to. A 10x folder may hold results beside its three files."""
    return list(tenx.folder_files(path)) if kind_of(path) == "10x" else [path]


@contextmanager
def open_file(
    path: Path,
    keys: Collection[str] = (),
    table: CellTable | None = None,
    *,
    layer: str | None = None,
    use_raw: bool = False,
    cells_in: str | None = None,
    progress: bool = False,
) -> Iterator[AnnData]:
    """Yield the matrix as X, which may still be on disk, with the file's own per-cell values."""
    kind = kind_of(path)
    if cells_in and kind != "text":
        raise InputError(f"--cells-in is for text matrices; {path} has its own orientation.")

    def table_for_bare_matrix() -> CellTable:
        if layer is not None or use_raw:
            raise InputError(f"{path} holds one matrix, so --layer and --use-raw do not apply.")
        if table is None:
            raise InputError(
                f"{path} holds no pseudotime. Give --cell-table, a table with cell names and "
                "the column that --pseudotime names."
            )
        return table

    def read(root: "h5py.Group | zarr.Group") -> AnnData:
        return read_store(path, root, keys, table.headings if table else (), layer, use_raw)

    if kind == "text":
        yield read_text_matrix(path, table_for_bare_matrix(), cells_in=cells_in, progress=progress)
    elif kind == "10x":
        table_for_bare_matrix()
        yield tenx.read_folder(path)
    elif kind == "zarr":
        if (path / "zarr.json").exists() and zarr.__version__.startswith("2."):
            raise InputError(
                f"{path} is in Zarr format 3, which zarr {zarr.__version__} cannot read. "
                "Upgrade it: pip install 'zarr>=3.1'."
            )
        with reading(path, "a Zarr store"):
            adata = read(zarr.open_group(path, mode="r"))
        yield adata
    else:
        with reading(path, "an HDF5 file"):
            file = h5py.File(path, "r")
        with file, extra_filters(path, file):
            with reading(path, "an HDF5 file"):
                if "obs" in file:
                    adata = read(file)
                else:
                    group = tenx.matrix_group(path, file)
                    table_for_bare_matrix()
                    adata = tenx.read_group(path, group)
            yield adata
