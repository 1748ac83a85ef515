"""Regroup a matrix by gene through a temporary file, in one pass and in bounded memory.

Each run of cells is transposed and appended. Any range of genes is then one stretch of every run.
"""

import shutil
import tempfile
import threading
from collections.abc import Callable
from typing import IO, Any, NamedTuple

import numpy as np
from scipy import sparse

from ptde.core.jit import Ints, Longs, at, kernel
from ptde.core.matrix import Matrix, split_evenly
from ptde.core.slab import Slab, make_slab, readable_type
from ptde.core.workers import Workers
from ptde.errors import InputError

_RUN_ENTRIES = 2**22
_RUN_CELLS = 2**16  # so that a cell's place in its run fits two bytes
KEPT_IN_MEMORY = 2**25  # bytes; a smaller file never reaches the disk


class _Run(NamedTuple):
    first_cell: int
    offsets: Ints  # of each gene
    cells_at: int  # places in the file
    values_at: int


def spill(
    read_cells: Callable[[int, int], Any],
    offsets: Longs,
    n_genes: int,
    dtype: np.dtype,
    file: IO[bytes],
    workers: Workers,
) -> Matrix:
    """`read_cells` gives a range of rows, in any format. `offsets` bounds their entries."""
    dtype, n_cells, lock = readable_type(dtype), len(offsets) - 1, threading.Lock()

    def append(cells: tuple[int, int], runs: list[_Run]) -> None:
        by_gene = canonical_columns(read_cells(*cells), dtype)
        with lock:
            cells_at = file.tell()
            if cells_at > KEPT_IN_MEMORY:  # by now the bytes that an entry takes are known
                _check_room(cells_at * offsets[-1] / sum(written) - cells_at)
            values_at = cells_at + file.write(by_gene.indices.astype(np.uint16).data)
            file.write(by_gene.data.data)
            written.append(offsets[cells[1]] - offsets[cells[0]])
        runs.append(_Run(cells[0], by_gene.indptr.astype(np.int32), cells_at, values_at))

    written: list[int] = []
    ranges = [
        (first, min(first + _RUN_CELLS, stop))
        for start, stop in split_evenly(offsets, max(_RUN_ENTRIES, int(offsets[-1]) // 256))
        for first in range(start, stop, _RUN_CELLS)
    ]
    runs = sorted(run for mine in workers.run("Reading", ranges, list, append) for run in mine)
    gene_offsets = sum(run.offsets.astype(np.int64) for run in runs)
    assert isinstance(gene_offsets, np.ndarray)

    def stretch(start: int, first: int, count: int, kind: np.dtype) -> np.ndarray:
        with lock:
            file.seek(start + first * kind.itemsize)
            return np.frombuffer(file.read(count * kind.itemsize), np.uint8)

    def load(first: int, last: int) -> Slab:
        slab_offsets = gene_offsets[first : last + 1] - gene_offsets[first]
        cells, values = np.empty(slab_offsets[-1], np.int32), np.empty(slab_offsets[-1], dtype)
        cursor = slab_offsets[:-1].copy()
        for run in runs:
            start, count = int(run.offsets[first]), int(run.offsets[last] - run.offsets[first])
            _interleave(
                run.offsets[first : last + 1],
                run.first_cell,
                stretch(run.cells_at, start, count, np.dtype(np.uint16)).view(np.uint16),
                stretch(run.values_at, start, count, dtype),
                cursor,
                cells,
                values.view(np.uint8),
                dtype.itemsize,
            )
        columns = sparse.csc_matrix((values, cells, slab_offsets), shape=(n_cells, last - first))
        return make_slab(columns, False, first)

    return Matrix((n_cells, n_genes), False, gene_offsets, load)


def canonical_columns(part: Any, dtype: np.dtype) -> Any:
    """As CSC with sorted indices and no duplicates. A CSC part is changed in place."""
    if sparse.issparse(part):
        try:
            part.check_format()  # SciPy's conversions trust the indices
        except ValueError as error:
            raise InputError(f"The sparse matrix is corrupt: {error}.") from None
    columns = sparse.csc_matrix(part.astype(dtype, copy=False))
    columns.sum_duplicates()
    return columns


def _check_room(needed: float) -> None:
    folder = tempfile.gettempdir()
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            f"This matrix needs {needed / 1e9:.1f} GB more temporary space, and {folder} has "
            f"{free / 1e9:.1f} GB free. Set TMPDIR to a folder with more room."
        )


@kernel
def _interleave(
    offsets: Ints,
    first_cell: int,
    run_cells: np.ndarray,
    run_values: np.ndarray,
    cursor: Longs,
    cells: Ints,
    values: np.ndarray,
    value_size: int,
) -> None:
    for gene in range(len(cursor)):
        source, count, target = (
            offsets[gene] - offsets[0],
            offsets[gene + 1] - offsets[gene],
            cursor[gene],
        )
        for k in range(count):
            cells[at(target + k)] = first_cell + run_cells[at(source + k)]
        for k in range(count * value_size):
            values[at(target * value_size + k)] = run_values[at(source * value_size + k)]
        cursor[gene] += count
