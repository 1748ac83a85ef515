"""Thin counts binomially. The draws come from the names of the cell and the gene alone."""

import numpy as np

from ptde._compiled.intrinsics import count_ones
from ptde._compiled.jit import Floats, inner, kernel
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
)
from ptde.design.timeline import Timeline
from ptde.matrix.blocks import Block, entries_at

_LEAST_OWN_SHARE = 0.5  # a gene's shifts never cost it more than this of its counts
_ONES = 0x01010101  # a one in each byte
_STEP = 0x9E3779B9  # between hashes, which keeps zero from repeating itself


class Thinning:
    """Call it on a padded block of counts, for one in which no flat gene follows time.

    It overwrites the entries, as fresh memory would cost more than the draws.
    """

    def __init__(
        self, timeline: Timeline, kept: Floats, shifts: Floats | None, gene_hashes: np.ndarray
    ) -> None:
        self._shifts, self._gene_hashes = shifts, gene_hashes
        self._is_needed = shifts is not None or kept.min() < 1.0
        # One word for each cell, so that one read fetches all three.
        self._cells = (
            timeline.hashes << np.uint64(32)
            | np.rint(kept * 2**23).astype(np.uint64) << np.uint64(8)
            | timeline.bins
        ).view(np.int64)

    def __call__(self, block: Block) -> Block:
        if not self._is_needed:
            return block
        own = np.empty((len(block.genes), 0), np.float32)
        if self._shifts is not None:
            shifts = self._shifts[block.genes].astype(np.float32)
            own = np.maximum(shifts.min(axis=1, keepdims=True) / shifts, _LEAST_OWN_SHARE)
        thinned = block._replace(ends=block.ends.copy())
        _thin(thinned, self._cells, self._gene_hashes[block.genes], own)
        return thinned


@inner
def _mix(words: Words) -> Words:
    """The finaliser of MurmurHash3. Words of 32 bits multiply in vectors on any processor."""
    words = (words ^ (words >> 16)) * 0x85EBCA6B
    words = (words ^ (words >> 13)) * 0xC2B2AE35
    return words ^ (words >> 16)


@inner
def _survivors(draws: Words, chances: Words, counts: Words) -> Words:
    """Of up to four molecules. Each has a byte of `draws`, and one of `chances` in 128ths."""
    hits = (((draws & 0x7F7F7F7F) + chances) >> 7) & _ONES
    unused = (clip(counts, 0, 4) * -1 + 4) << 2  # shifted twice, as a word has no shift by 32
    return ((hits << unused << unused) * _ONES) >> 24


@kernel
def _thin(block: Block, cells: np.ndarray, gene_hashes: np.ndarray, own: np.ndarray) -> None:
    entries, bins = block.entries, np.empty(WIDTH, np.int32)
    for gene in range(len(gene_hashes)):
        end, name, shares = block.starts[gene], gene_hashes[gene], own[gene]
        for first in range(block.starts[gene], block.ends[gene], WIDTH):
            positions, counts = entries_at(entries, first)
            hashes, details = look_up(entries, first, cells)
            chances = details >> 8
            if len(shares):
                store_words(bins, 0, details & 255)
                chances = as_whole(multiply_singles(as_singles(chances), look_up(bins, 0, shares)))
            draws = _mix(hashes + name)
            # Rounding the chance at random keeps its mean exact.
            chances = ((chances + (draws >> 16)) >> 16) * _ONES
            left, kept = as_whole(counts), draws & 0
            while True:
                draws = _mix(draws + _STEP)
                kept, left = kept + _survivors(draws, chances, left), left - 4
                if not lanes_above(left, 0):
                    break
            lanes = lanes_above(kept, 0)
            picks = picks_of(lanes)
            store_words(entries, end, (picked(positions, picks), as_singles(picked(kept, picks))))
            end += count_ones(lanes)
        block.ends[gene] = end
