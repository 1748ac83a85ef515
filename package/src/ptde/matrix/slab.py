"""One view of a matrix's storage for all kernels, so that no dtype or layout compiles anew.

A slab is a run of lines: rows of a CSR or C-ordered matrix, or columns of a CSC or F-ordered one.
It points into the caller's arrays as bytes, and `read` decodes a stretch of one line at a time.
"""

from typing import Any, NamedTuple

import numpy as np

from ptde._compiled.intrinsics import borrowed, count_ones, load_as, prefetch
from ptde._compiled.jit import Floats, Ints, Longs, at, inner, routine, shared, wide
from ptde._compiled.packs import WIDTH, Pack, exp, rows_of, where
from ptde._compiled.words import (
    lanes_above,
    lanes_unlike,
    look_up,
    picked,
    picks_of,
    store_words,
    words_at,
)

VALUE_TYPES = tuple(map(np.dtype, ("f4", "f8", "i4", "i8", "u2", "u1", "i2", "u4")))
AS_STORED, AS_COUNTS = range(2)
LARGEST_DECODED = 2.0**24 - 1  # a float32 holds every whole number up to here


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
    # The same arrays where they are int32 and float32, as most are; else empty. Kernels take
    # lines straight from these, which spares the copy that `read` makes.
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
def _copy(source: np.ndarray, start: int, count: int, dtype: Any, out: np.ndarray) -> None:
    for k in range(count):
        out[k] = load_as(source, start + k, dtype)


@inner
def is_plain(slab: Slab, decoding: Decoding) -> bool:
    return len(slab.plain_values) > 0 and decoding.mode == AS_STORED and not decoding.drop_zeros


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


class Buffers(NamedTuple):
    """For a line, with room to work in whole packs."""

    indices: Ints
    values: Floats
    counts: np.ndarray


@routine
def new_buffers(slab: Slab) -> Buffers:
    size = slab.line_length + WIDTH
    return Buffers(np.empty(size, np.int32), np.empty(size), np.empty(size, np.float32))


@inner
def read_line(slab: Slab, decoding: Decoding, line: int, buffers: Buffers) -> tuple[Ints, Floats]:
    """Its indices and values, which last until the buffers are used again."""
    count = read(slab, decoding, line, slab.offsets[at(line)], slab.offsets[at(line + 1)], buffers)
    return borrowed((buffers.indices[:count], buffers.values[:count]))


@inner
def read_counts(
    slab: Slab, decoding: Decoding, line: int, buffers: Buffers
) -> tuple[Ints, np.ndarray]:
    """The same as float32, which holds counts exactly. They are the slab's own if they can be."""
    if is_plain(slab, decoding):
        start, stop = slab.offsets[at(line)], slab.offsets[at(line + 1)]
        return borrowed((slab.plain_indices[start:stop], slab.plain_values[start:stop]))
    indices, values = read_line(slab, decoding, line, buffers)
    for k in range(len(values)):
        buffers.counts[k] = values[k]
    return borrowed((indices, buffers.counts[: len(values)]))


@shared
def keep_chosen(cells: Ints, rows: Ints, places: Ints) -> int:
    """List the places of the cells whose `rows` are not -1, and return their number."""
    kept = 0
    for first in range(0, len(cells) - WIDTH + 1, WIDTH):
        lanes = lanes_above(look_up(cells, first, rows), -1)
        store_words(places, kept, picks_of(lanes) + first)
        kept += count_ones(lanes)
    for k in range(len(cells) & -WIDTH, len(cells)):
        places[at(kept)] = k
        kept += rows[at(cells[at(k)])] >= 0
    return kept


@shared
def read(slab: Slab, decoding: Decoding, line: int, start: int, stop: int, buffers: Buffers) -> int:
    """Decode the entries from `start` to `stop` of a line. Return their number."""
    count, indices, values = stop - start, buffers.indices, buffers.values
    if slab.value_type == 0:
        _copy(slab.values, start, count, np.float32, values)
    else:
        _read_other_values(slab.values, slab.value_type, start, count, values)
    if slab.index_size == 4:
        _copy(slab.indices, start, count, np.int32, indices)
    elif slab.index_size == 8:
        _copy(slab.indices, start, count, np.int64, indices)
    elif slab.index_size == 2:
        for k in range(count):
            indices[k] = slab.first_index + load_as(slab.indices, start + k, np.uint16)
    else:
        count = _drop_zeros(slab, start - slab.offsets[at(line)], stop, count, buffers)
    if decoding.mode == AS_COUNTS:
        cell = slab.first_line + line if slab.lines_are_cells else -1
        _to_counts(decoding, cell, count, buffers)
    has_zeros = False
    for k in range(count if decoding.drop_zeros or decoding.mode == AS_COUNTS else 0):
        has_zeros |= values[k] == 0.0
    return _drop_zeros(slab, wide(-1), stop, count, buffers) if has_zeros else count


@inner
def _read_other_values(
    source: np.ndarray, kind: int, start: int, count: int, values: Floats
) -> None:
    if kind == 1:
        _copy(source, start, count, np.float64, values)
    elif kind == 2:
        _copy(source, start, count, np.int32, values)
    elif kind == 3:
        _copy(source, start, count, np.int64, values)
    elif kind == 4:
        _copy(source, start, count, np.uint16, values)
    elif kind == 5:
        _copy(source, start, count, np.uint8, values)
    elif kind == 6:
        _copy(source, start, count, np.int16, values)
    else:
        _copy(source, start, count, np.uint32, values)


@inner
def expm1(x: Pack) -> Pack:
    """Good to eight digits."""
    return where(x * x < 1e-4, x + x * x * (1 / 2 + x * (1 / 6 + x * (1 / 24))), exp(x) - 1.0)


@inner
def _to_counts(decoding: Decoding, cell: int, count: int, buffers: Buffers) -> None:
    """`cell` is the line's, or -1 if the line is a gene."""
    values, packs = buffers.values, rows_of(buffers.values)
    for k in range((count + WIDTH - 1) // WIDTH if decoding.log_factor > 0 else 0):
        packs[k] = expm1(packs[k] * decoding.log_factor)
    if cell >= 0:
        per_unit = decoding.per_unit[at(cell)]
        for k in range(count):
            values[k] = _whole(values[k] * per_unit)
    else:
        for k in range(count):
            values[k] = _whole(values[k] * decoding.per_unit[at(buffers.indices[k])])


@inner
def _whole(value: float) -> float:
    """Within the range that kernels index by, whatever came in."""
    value = value if value > 0.0 else 0.0
    return np.rint(value if value < LARGEST_DECODED else LARGEST_DECODED)


@shared
def _drop_zeros(slab: Slab, first_index: int, upcoming: int, count: int, buffers: Buffers) -> int:
    """With a `first_index` other than -1, the indices count up from it."""
    indices, values, kept = buffers.indices, buffers.values, 0
    for k in range(count, count + WIDTH):
        values[at(k)] = 0.0
    for first in range(0, count, WIDTH):
        prefetch(slab.values, (upcoming + first) * slab.value_size)
        upper, lower = words_at(values, first)
        lanes = lanes_unlike((upper << 1) | lower, 0)  # without the sign
        picks = picks_of(lanes)
        if first_index < 0:
            store_words(indices, kept, picked(words_at(indices, first), picks))
        else:
            store_words(indices, kept, picks + (first_index + first))
        store_words(values, kept, (picked(upper, picks), picked(lower, picks)))
        kept += count_ones(lanes)
    return kept
