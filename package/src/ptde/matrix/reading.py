"""Read a line of a slab, whatever its types and layout, as a `Decoding` asks."""

from typing import Any, NamedTuple

import numpy as np

from ptde._compiled.intrinsics import borrowed, count_ones, load_as, prefetch
from ptde._compiled.jit import Floats, Ints, at, inner, nonallocating, routine, wide
from ptde._compiled.packs import WIDTH, Pack, exp, rows_of, where
from ptde._compiled.words import lanes_unlike, picked, picks_of, store_words, words_at
from ptde.matrix.roots import root
from ptde.matrix.slab import AS_COUNTS, LARGEST_DECODED, Decoding, Slab, is_plain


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


@nonallocating
def read(slab: Slab, decoding: Decoding, line: int, start: int, stop: int, buffers: Buffers) -> int:
    """Decode the entries from `start` to `stop` of a line. Return their number."""
    count, indices, values = stop - start, buffers.indices, buffers.values
    _copy_values(slab.values, slab.value_type, start, count, values)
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
def _copy(source: np.ndarray, start: int, count: int, dtype: Any, out: np.ndarray) -> None:
    for k in range(count):
        out[k] = load_as(source, start + k, dtype)


@inner
def _copy_values(source: np.ndarray, kind: int, start: int, count: int, values: Floats) -> None:
    """`kind` is a place in `VALUE_TYPES`."""
    if kind == 0:
        _copy(source, start, count, np.float32, values)
    elif kind == 1:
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
            values[k] = _whole(values[k] * per_unit, decoding.least)
    else:
        for k in range(count):
            values[k] = _whole(
                values[k] * decoding.per_unit[at(buffers.indices[k])], decoding.least
            )
    for k in range(count if decoding.takes_roots else 0):
        values[k] = root(values[k])


@inner
def _whole(value: float, least: float) -> float:
    """Rounded, and clipped so that no kernel overflows. NaN becomes 0."""
    value = (value if value > 1.0 else 1.0) if value > least else 0.0
    return np.rint(value if value < LARGEST_DECODED else LARGEST_DECODED)


@nonallocating
def _drop_zeros(slab: Slab, first_index: int, upcoming: int, count: int, buffers: Buffers) -> int:
    """With a `first_index` other than -1, the indices count up from it."""
    indices, values, kept = buffers.indices, buffers.values, 0
    for k in range(count, count + WIDTH):
        values[at(k)] = 0.0
    for first in range(0, count, WIDTH):
        prefetch(slab.values, (upcoming + first) * slab.value_size)
        upper, lower = words_at(values, first)
        mask = lanes_unlike((upper << 1) | lower, 0)  # without the sign
        picks = picks_of(mask)
        if first_index < 0:
            store_words(indices, kept, picked(words_at(indices, first), picks))
        else:
            store_words(indices, kept, picks + (first_index + first))
        store_words(values, kept, (picked(upper, picks), picked(lower, picks)))
        kept += count_ones(mask)
    return kept
