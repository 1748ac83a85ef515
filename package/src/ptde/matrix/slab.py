"""One view of a matrix's storage for all kernels, so that all dtypes and layouts share their code.

A slab is a run of lines: rows of a CSR or C-ordered matrix, or columns of a CSC or F-ordered one.
It points into the caller's arrays as bytes, which reading.py decodes a line at a time.
"""

from typing import Any, NamedTuple

import numpy as np

from ptde._compiled.intrinsics import load_as, prefetch
from ptde._compiled.jit import Floats, Ints, Longs, at, inner

VALUE_TYPES = tuple(map(np.dtype, ("f4", "f8", "i4", "i8", "u2", "u1", "i2", "u4")))
AS_STORED, AS_COUNTS = range(2)
LARGEST_DECODED = 2.0**40  # a float32 holds its square, and a float64 its sixth power


class Slab(NamedTuple):
    lines_are_cells: bool
    first_line: int  # the cell or gene of line 0
    first_index: int  # what two-byte indices count from
    line_length: int
    offsets: Longs  # where each line starts, and the last ends
    indices: np.ndarray
    index_size: int  # in bytes; 0 for a dense slab
    values: np.ndarray
    value_size: int
    value_type: int
    # The same arrays if they are int32 and float32, as most are, and otherwise empty. Kernels read
    # lines straight from these, which avoids the copy that `read` makes.
    plain_indices: Ints
    plain_values: np.ndarray

    def lines(self, first: int, last: int) -> "Slab":
        return self._replace(
            first_line=self.first_line + int(first), offsets=self.offsets[first : last + 1]
        )


class Decoding(NamedTuple):
    """How `read` turns stored values into those that a kernel sees."""

    mode: int = AS_STORED
    drop_zeros: bool = False  # AS_COUNTS always does, and so does a dense slab
    log_factor: float = 0.0  # AS_COUNTS: stored = log1p(normalised) / log_factor, unless this is 0
    per_unit: Floats = np.empty(0)  # AS_COUNTS: count = normalised * per_unit[cell]
    least: float = 0.5  # AS_COUNTS: a count above this is never rounded to zero
    takes_roots: bool = False  # AS_COUNTS: of the counts, as in roots.py


def _bytes(array: np.ndarray) -> np.ndarray:
    view = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    view.flags.writeable = False
    return view


def make_slab(lines: Any, lines_are_cells: bool) -> Slab:
    """From a dense array of lines, or a compressed sparse matrix whose major axis they are."""
    if isinstance(lines, np.ndarray):
        offsets = np.arange(len(lines) + 1) * lines.shape[1]
        return compressed_slab(offsets, None, lines, lines.shape[1], lines_are_cells)
    length = lines.shape[lines.format == "csr"]
    return compressed_slab(lines.indptr, lines.indices, lines.data, length, lines_are_cells)


def compressed_slab(
    offsets: np.ndarray,
    indices: np.ndarray | None,
    values: np.ndarray,
    line_length: int,
    lines_are_cells: bool,
) -> Slab:
    """Without indices, every line is whole."""
    indices, index_size = (np.empty(0), 0) if indices is None else (indices, indices.itemsize)
    as_usual = index_size == 4 and values.dtype == np.float32
    index_bytes, value_bytes = _bytes(indices), _bytes(values)
    return Slab(
        lines_are_cells,
        0,
        0,
        int(line_length),
        offsets.astype(np.int64),
        index_bytes,
        index_size,
        value_bytes,
        values.itemsize,
        VALUE_TYPES.index(values.dtype),
        index_bytes[: None if as_usual else 0].view(np.int32),
        value_bytes[: None if as_usual else 0].view(np.float32),
    )


def readable_type(dtype: np.dtype) -> np.dtype:
    """The narrowest type that `read` knows and that holds the values."""
    if dtype in VALUE_TYPES:
        return dtype
    wider = [kind for kind in VALUE_TYPES if np.can_cast(dtype, kind)]
    return min(wider, key=lambda kind: kind.itemsize, default=np.dtype(np.float64))


@inner
def is_plain(slab: Slab, decoding: Decoding) -> bool:
    return len(slab.plain_values) > 0 and decoding.mode == AS_STORED and not decoding.drop_zeros


@inner
def start_of_next(slab: Slab, lines: Longs, done: int) -> int:
    """The first entry of the line after `lines[done]`, which may lie anywhere."""
    return slab.offsets[at(lines[at(min(done + 1, len(lines) - 1))])]


@inner
def prefetch_entry(slab: Slab, entry: int) -> None:
    prefetch(slab.indices, entry * slab.index_size)
    prefetch(slab.values, entry * slab.value_size)


@inner
def index_at(slab: Slab, line: int, entry: int) -> int:
    if slab.index_size == 4:
        return load_as(slab.indices, entry, np.int32)
    if slab.index_size == 8:
        return load_as(slab.indices, entry, np.int64)
    return entry - slab.offsets[at(line)]
