"""Thin counts binomially. The draws come from the names of the cell and the gene alone."""

import numpy as np

from ptde._compiled.intrinsics import borrowed
from ptde._compiled.jit import Floats, Longs, at, inner, kernel, wide
from ptde.design.timeline import Timeline
from ptde.matrix.blocks import Block, count_in, pack, position_in

_LEAST_OWN_SHARE = 0.5  # a gene's shifts never cost it more than this of its counts
_STRETCH = 512  # entries at a time, so that the draws vectorise and stay in the cache


class Thinning:
    """Call it on a block of counts, for one in which no flat gene follows time."""

    def __init__(
        self, timeline: Timeline, kept: Floats, shifts: Floats | None, gene_hashes: np.ndarray
    ) -> None:
        self._shifts, self._gene_hashes, self._n_bins = shifts, gene_hashes, len(timeline.centres)
        self._is_needed = shifts is not None or kept.min() < 1.0
        # One word for each cell, so that one read fetches all three.
        self._cells = (
            timeline.hashes << np.uint64(32)
            | np.rint(kept * 2**23).astype(np.uint64) << np.uint64(8)
            | timeline.bins
        )

    def __call__(self, block: Block) -> Block:
        if not self._is_needed:
            return block
        own = np.ones((len(block.genes), self._n_bins), np.float32)
        if self._shifts is not None:
            shifts = self._shifts[block.genes]
            own[:] = np.maximum(shifts.min(axis=1, keepdims=True) / shifts, _LEAST_OWN_SHARE)
        thinned = block._replace(ends=block.ends.copy(), entries=np.empty_like(block.entries))
        _thin(block, self._cells, self._gene_hashes[block.genes], own, thinned)
        return thinned


@inner
def _mix(word: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64."""
    word = (word ^ (word >> at(30))) * at(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> at(27))) * at(0x94D049BB133111EB)
    return word ^ (word >> at(31))


@inner
def _survivors(draws: np.uint64, chance: np.uint64, count: int) -> int:
    """Of one to eight molecules, each with a byte of `draws` and a chance in 128ths."""
    ones = at(0x0101010101010101)
    hits = (((draws & at(0x7F7F7F7F7F7F7F7F)) + chance * ones) >> at(7)) & ones
    return wide(((hits << at(64 - 8 * count)) * ones) >> at(56))


@kernel
def _thin(
    block: Block, cells: np.ndarray, gene_hashes: np.ndarray, own: np.ndarray, thinned: Block
) -> None:
    block, thinned = borrowed(block), borrowed(thinned)
    words, shares = np.empty(_STRETCH, np.uint64), np.empty(_STRETCH, np.float32)
    chances, drawn = np.empty(_STRETCH, np.uint64), np.empty(_STRETCH, np.int64)
    for gene in range(len(gene_hashes)):
        end, name = block.starts[gene], gene_hashes[gene]
        for first in range(block.starts[gene], block.ends[gene], _STRETCH):
            entries: Longs = block.entries[first : min(first + _STRETCH, block.ends[gene])]
            for k in range(len(entries)):
                word = cells[at(position_in(entries[k]))]
                words[k], shares[k] = word, own[gene, word & at(255)]
            for k in range(len(entries)):
                word = words[k]
                draws = _mix((word >> at(32)) + name)
                # Rounding the chance at random keeps its mean exact.
                noise = np.int32((draws * at(0x9E3779B97F4A7C15)) >> at(48))
                chance = np.int32(np.float32(np.int32(word >> at(8) & at(0xFFFFFF))) * shares[k])
                chances[k], words[k] = (chance + noise) >> 16, draws
                kept = _survivors(draws, chances[k], min(wide(count_in(entries[k])), 8))
                drawn[k] = pack(position_in(entries[k]), kept)
            for k in range(len(entries)):
                entry = drawn[k]
                if count_in(entries[k]) > 8:
                    kept, draws = wide(count_in(entry)), words[k]
                    for left in range(wide(count_in(entries[k])) - 8, 0, -8):
                        draws = _mix(draws + at(left))
                        kept += _survivors(draws, chances[k], min(left, 8))
                    entry = pack(position_in(entry), kept)
                thinned.entries[at(end)] = entry
                end += np.uint32(entry) != 0
        thinned.ends[gene] = end
