"""Thin counts binomially. The draws come from the names of the cell and the gene alone."""

import numpy as np

from ptde._compiled.intrinsics import count_ones
from ptde._compiled.jit import Floats, at, inner, kernel, wide
from ptde._compiled.packs import WIDTH
from ptde._compiled.words import (
    Words,
    as_singles,
    as_whole,
    clip,
    lanes_above,
    look_up,
    multiply_singles,
    picked,
    picks_of,
    store_words,
    words_at,
    words_of,
)
from ptde.design.timeline import Timeline
from ptde.matrix.blocks import Block, entries_at

_LEAST_OWN_SHARE = 0.5  # of its counts that a gene keeps, however large its shifts
_LARGEST_COUNT = 2**20  # each molecule takes a draw, and t* ranks counts as small integers
_STRETCH = 512  # entries at a time, so that their numbers stay in the cache
_ONES = 0x01010101  # a one in each byte
_STEP = 0x9E3779B9  # between hashes, which keeps zero from repeating itself


class Thinning:
    """Call it on a padded block of counts, for one in which no flat gene follows time.

    A molecule is kept with the chance kept[cell] * min(shifts[gene]) / shifts[gene, bin].
    It overwrites the entries, as fresh memory would cost more than the draws.
    """

    def __init__(
        self,
        timeline: Timeline,
        kept: Floats,
        shifts: np.ndarray | None,
        gene_hashes: np.ndarray,
        may_be_huge: bool = False,
    ) -> None:
        self._shifts, self._gene_hashes, self._may_be_huge = shifts, gene_hashes, may_be_huge
        self._is_needed = shifts is not None or kept.min() < 1.0
        # A cell's hash, chance and bin share 64 bits, so that one read fetches all three.
        self._cells = (
            timeline.hashes << np.uint64(32)
            | np.rint(kept * 2**23).astype(np.uint64) << np.uint64(8)
            | timeline.bins
        ).view(np.int64)

    def __call__(self, block: Block) -> Block:
        if self._may_be_huge:
            block = _without_huge_counts(block)
        if not self._is_needed:
            return block
        own = np.empty((len(block.genes), 0), np.float32)
        if self._shifts is not None:
            shifts = np.ascontiguousarray(self._shifts[block.genes], np.float32)
            own = np.maximum(shifts.min(axis=1, keepdims=True) / shifts, _LEAST_OWN_SHARE)
        thinned = block._replace(ends=block.ends.copy())
        _thin(thinned, self._cells, self._gene_hashes[block.genes], own)
        return thinned


def _without_huge_counts(block: Block) -> Block:
    """Empty the genes that hold one, so that t* leaves them to the trend test."""
    counts, edges = block.entries.view(np.int32)[::2], np.ravel([block.starts, block.ends], "F")
    largest = np.maximum.reduceat(counts, edges)[::2]  # positive floats order as their bits
    is_huge = largest > np.float32(_LARGEST_COUNT).view(np.int32)
    return block._replace(ends=np.where(is_huge, block.starts, block.ends))


@inner
def _mix(words: Words) -> Words:
    """The finaliser of MurmurHash3. Words of 32 bits multiply in vectors on any processor."""
    words = (words ^ (words >> 16)) * 0x85EBCA6B
    words = (words ^ (words >> 13)) * 0xC2B2AE35
    return words ^ (words >> 16)


@inner
def _survivors(draws: Words, chances: Words, counts: Words) -> Words:
    """How many of up to four molecules are kept. Each has a byte of `draws` and of `chances`."""
    hits = (((draws & 0x7F7F7F7F) + chances) >> 7) & _ONES  # a chance is in 128ths
    unused = (clip(counts, 0, 4) * -1 + 4) << 2  # shifted twice, as a word has no shift by 32
    return ((hits << unused << unused) * _ONES) >> 24


@kernel
def _thin(block: Block, cells: np.ndarray, gene_hashes: np.ndarray, own: np.ndarray) -> None:
    work, unfinished = np.empty((5, _STRETCH), np.int32), np.empty(_STRETCH // WIDTH, np.int32)
    draws, chances, left, kept, positions = work[0], work[1], work[2], work[3], work[4]
    for gene in range(len(gene_hashes)):
        end, name, shares = block.starts[gene], gene_hashes[gene], own[gene]
        for start in range(block.starts[gene], block.ends[gene], _STRETCH):
            size, n_unfinished = min(_STRETCH, block.ends[gene] - start), 0
            for k in range(0, size, WIDTH):
                some_positions, counts = entries_at(block.entries, start + k)
                hashes, details = look_up(block.entries, start + k, cells)
                chance, draw = details >> 8, _mix(hashes + name)
                if len(shares):
                    store_words(chances, k, details & 255)
                    chance = as_whole(
                        multiply_singles(as_singles(chance), look_up(chances, k, shares))
                    )
                # Rounding the chance at random keeps its mean exact.
                store_words(chances, k, ((chance + (draw >> 16)) >> 16) * _ONES)
                store_words(draws, k, draw)
                store_words(left, k, as_whole(counts))
                store_words(kept, k, words_of(0))
                store_words(positions, k, some_positions)
                unfinished[at(n_unfinished)], n_unfinished = k, n_unfinished + 1
            while n_unfinished:  # listing the vectors with molecules left avoids a branch
                n_packs, n_unfinished = n_unfinished, 0
                for pack in range(n_packs):
                    k = wide(unfinished[pack])
                    draw, counts = _mix(words_at(draws, k) + _STEP), words_at(left, k)
                    survivors = _survivors(draw, words_at(chances, k), counts)
                    store_words(kept, k, words_at(kept, k) + survivors)
                    store_words(draws, k, draw)
                    store_words(left, k, counts - 4)
                    unfinished[at(n_unfinished)] = k
                    n_unfinished += lanes_above(counts, 4) != 0
            for k in range(0, size, WIDTH):
                counts = words_at(kept, k)
                lanes = lanes_above(counts, 0)
                picks = picks_of(lanes)
                halves = picked(words_at(positions, k), picks), as_singles(picked(counts, picks))
                store_words(block.entries, end, halves)
                end += count_ones(lanes)
        block.ends[gene] = end
