"""Transposition: list each gene's non-zeros in a given order of cells, however they are stored."""

from collections.abc import Iterator

import numpy as np

from ptde._compiled.intrinsics import borrowed, prefetch
from ptde._compiled.jit import Ints, Longs, at, inner, kernel, wide
from ptde._compiled.packs import WIDTH
from ptde.matrix.blocks import Block, new_entry, position_in, split_entries
from ptde.matrix.layout import split_evenly
from ptde.matrix.ranks import rank_whole_numbers
from ptde.matrix.reading import new_buffers, read, read_line
from ptde.matrix.slab import Decoding, Slab, index_at, is_plain, prefetch_entry

_LOOK_AHEAD = 6  # rows to prefetch ahead, as the processor cannot predict their order
_TRANSPOSED_AT_ONCE = 2**19  # entries, which then stay in the processor's cache


def transpose(
    rows: Slab, decoding: Decoding, offsets: Longs, is_single: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The non-zeros' rows and values, for a few genes at a time. Each pair overwrites the last.

    `offsets` are those of the genes in the result. Values are float32 if `is_single`. This takes
    half as long as SciPy's `tocsc`.
    """
    ranges = split_evenly(offsets, _TRANSPOSED_AT_ONCE)
    in_order = np.arange(len(rows.offsets) - 1, dtype=np.int32)
    cuts = np.empty((len(ranges) + 1, len(in_order)), np.int32)
    find_cuts(rows, np.unique(ranges), cuts)
    room = max(offsets[last] - offsets[first] for first, last in ranges) + 1
    entries, doubles = np.empty(room, np.int64), np.empty(0 if is_single else room)
    for place, (first, last) in enumerate(ranges):
        starts = offsets[first:last] - offsets[first] + 1
        block = Block(np.arange(first, last), starts, starts.copy(), entries, doubles)
        gather_rows(rows, decoding, in_order, first, cuts[place], cuts[place + 1], block)
        filled = slice(1, block.ends[-1])
        positions, singles = split_entries(entries[filled])
        yield positions, singles if is_single else doubles[filled]


@kernel
def find_cuts(slab: Slab, genes: Longs, cuts: Ints) -> None:
    """cuts[b, cell]: how many of the cell's entries come before genes[b]."""
    shares = genes / slab.line_length
    for line in range(len(slab.offsets) - 1):
        start, stop = slab.offsets[line], slab.offsets[line + 1]
        ahead = min(line + 4, len(slab.offsets) - 2)
        ahead_start, ahead_length = (
            slab.offsets[ahead],
            slab.offsets[ahead + 1] - slab.offsets[ahead],
        )
        for b in range(len(genes)):
            # Start at the share of entries that came before the gene in recent cells.
            prefetch(slab.indices, (ahead_start + int(shares[b] * ahead_length)) * slab.index_size)
            entry = start + int(shares[b] * (stop - start))
            while entry < stop and index_at(slab, line, entry) < genes[b]:
                entry += 1
            while entry > start and index_at(slab, line, entry - 1) >= genes[b]:
                entry -= 1
            cuts[b, slab.first_line + line] = entry - start
            shares[b] += 0.25 * ((entry - start) / max(stop - start, 1) - shares[b])


@kernel
def gather_rows(
    slab: Slab,
    decoding: Decoding,
    cells: Ints,
    first_gene: int,
    left: Ints,
    right: Ints,
    block: Block,
) -> None:
    """From a slab of all cells, in which the block is each row's entries from left to right."""
    slab, decoding = borrowed(slab), borrowed(decoding)
    buffers, bounds = new_buffers(slab), np.zeros((len(cells) + _LOOK_AHEAD, 2), np.int64)
    for position in range(len(cells)):
        cell = at(cells[position])
        bounds[position, 0] = slab.offsets[cell] + left[cell]
        bounds[position, 1] = slab.offsets[cell] + right[cell]
    for position in range(len(cells)):
        start, stop = bounds[position, 0], bounds[position, 1]
        upcoming = bounds[at(position + _LOOK_AHEAD), 0]
        prefetch_entry(slab, bounds[at(position + _LOOK_AHEAD), 1] - 1)
        if is_plain(slab, decoding):
            genes, row = slab.plain_indices[start:stop], slab.plain_values[start:stop]
            _scatter(genes, row, position, first_gene, block, slab, upcoming)
        else:
            for entry in range(upcoming, upcoming + stop - start, WIDTH):
                prefetch_entry(slab, entry)
            count = read(slab, decoding, wide(cells[position]), start, stop, buffers)
            _scatter(
                buffers.indices[:count], buffers.values, position, first_gene, block, slab, upcoming
            )


@inner
def _scatter(
    genes: Ints,
    values: np.ndarray,
    position: int,
    first_gene: int,
    block: Block,
    slab: Slab,
    upcoming: int,
) -> None:
    for first in range(0, len(genes) - WIDTH + 1, WIDTH):
        prefetch_entry(slab, upcoming + first)
        for k in range(first, first + WIDTH):
            _append(block, genes[at(k)] - first_gene, position, values[at(k)])
    prefetch_entry(slab, upcoming + (len(genes) & -WIDTH))
    for k in range(len(genes) & -WIDTH, len(genes)):
        _append(block, genes[at(k)] - first_gene, position, values[at(k)])


@inner
def _append(block: Block, gene: int, position: int, value: float) -> None:
    end = block.ends[at(gene)]
    block.ends[at(gene)] = end + (end != 0)
    prefetch(block.entries, end * 8 + 64)
    _put(block, end, position, value)


@inner
def _put(block: Block, place: int, position: int, value: float) -> None:
    block.entries[at(place)] = new_entry(position, value)
    if len(block.values):
        block.values[at(place)] = value


@kernel
def gather_columns(slab: Slab, decoding: Decoding, position_of_cell: Ints, block: Block) -> None:
    """Append what a slab of the block's genes holds, in the order of its cells."""
    buffers = new_buffers(slab)
    slab, decoding, block = borrowed(slab), borrowed(decoding), borrowed(block)
    for line in range(len(block.starts)):
        end = block.ends[line]
        if end == 0:
            continue
        cells, values = read_line(slab, decoding, line, buffers)
        for k in range(len(cells)):
            position = position_of_cell[at(cells[k])]
            _put(block, end if position >= 0 else 0, position, values[k])
            end += position >= 0
        block.ends[line] = end


@kernel
def sort_by_position(block: Block, n_positions: int) -> None:
    block, longest = borrowed(block), 0
    for gene in range(len(block.starts)):
        longest = max(longest, block.ends[gene] - block.starts[gene])
    positions, ranks = np.empty(longest, np.int32), np.empty(longest, np.int32)
    entries, values = np.empty(longest, np.int64), np.empty(longest if len(block.values) else 0)
    for gene in range(len(block.starts)):
        start, size = block.starts[gene], block.ends[gene] - block.starts[gene]
        if size == 0:
            continue
        for k in range(size):
            entries[k] = block.entries[at(start + k)]
            positions[k] = position_in(entries[k])
        rank_whole_numbers(positions[:size], n_positions, ranks)
        for k in range(size):
            block.entries[at(start + ranks[k])] = entries[k]
        for k in range(min(size, len(values))):
            values[k] = block.values[at(start + k)]
        for k in range(min(size, len(values))):
            block.values[at(start + ranks[k])] = values[k]
