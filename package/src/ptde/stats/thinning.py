"""Thin counts binomially. The draws come from the names of the cell and the gene alone."""

from typing import Any

import numpy as np

from ptde._compiled.intrinsics import borrowed
from ptde._compiled.jit import Floats, Longs, at, inner, kernel
from ptde.design.timeline import Timeline
from ptde.matrix.blocks import Block, count_in, pack, position_in

_LEAST_OWN_SHARE = 0.5  # a gene's shifts never cost it more than this of its counts
_STRETCH = 512  # entries at a time, so that the draws vectorise and stay in the cache
_ONES = 0x01010101  # a one in each byte
_STEP = 0x9E3779B9  # between hashes, which keeps zero from repeating itself
_word: Any = np.uint32  # numba widens every result, and a narrow one fills a vector twice as well


class Thinning:
    """Call it on a block of counts, for one in which no flat gene follows time.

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
        own = np.empty((0, 0), np.float32)
        if self._shifts is not None:
            shifts = self._shifts[block.genes].astype(np.float32)
            own = np.maximum(shifts.min(axis=1, keepdims=True) / shifts, _LEAST_OWN_SHARE)
        thinned = block._replace(ends=block.ends.copy())
        _thin(thinned, self._cells, self._gene_hashes[block.genes], own)
        return thinned


@inner
def _mix(word: np.uint32) -> np.uint32:
    """The finaliser of MurmurHash3. Words of 32 bits multiply in vectors on any processor."""
    word = _word(_word(word ^ (word >> _word(16))) * _word(0x85EBCA6B))
    word = _word(_word(word ^ (word >> _word(13))) * _word(0xC2B2AE35))
    return _word(word ^ (word >> _word(16)))


@inner
def _survivors(draws: np.uint32, chances: np.uint32, count: np.int32) -> np.int32:
    """Of up to four molecules. Each has a byte of `draws`, and one of `chances` in 128ths."""
    hits = _word(_word(_word(draws & _word(0x7F7F7F7F)) + chances) >> _word(7)) & _word(_ONES)
    unused = _word(_word(4 - min(max(count, np.int32(1)), np.int32(4))) << _word(3))
    hits = _word(_word(hits) << unused) if count > 0 else _word(0)
    return np.int32(_word(hits * _word(_ONES)) >> _word(24))


@kernel
def _thin(block: Block, cells: np.ndarray, gene_hashes: np.ndarray, own: np.ndarray) -> None:
    block = borrowed(block)
    draws, chances = np.empty(_STRETCH, np.uint32), np.empty(_STRETCH, np.uint32)
    left, kept = np.empty(_STRETCH, np.int32), np.empty(_STRETCH, np.int32)
    words, shares = np.empty(_STRETCH, np.int64), np.ones(_STRETCH, np.float32)
    for gene in range(len(gene_hashes)):
        end, name = block.starts[gene], _word(gene_hashes[gene])
        for first in range(block.starts[gene], block.ends[gene], _STRETCH):
            entries: Longs = block.entries[first : min(first + _STRETCH, block.ends[gene])]
            size = len(entries)
            for k in range(size):
                words[k] = cells[at(position_in(entries[k]))]
            for k in range(size if len(own) else 0):
                shares[k] = own[gene, at(words[k] & 255)]
            for k in range(size):
                chance = np.int32(np.float32(np.int32(_word(words[k]) >> _word(8))) * shares[k])
                draw = _mix(_word(_word(words[k] >> 32) + name))
                # Rounding the chance at random keeps its mean exact.
                rounded = _word(_word(_word(chance) + (draw >> _word(16))) >> _word(16))
                draws[k], chances[k] = draw, _word(rounded * _word(_ONES))
                left[k], kept[k] = np.int32(count_in(entries[k])), 0
            n_left = np.int32(size)
            while n_left > size // 12:  # four molecules of every entry at once
                n_left = np.int32(0)
                for k in range(size):
                    draw, rest = _mix(_word(draws[k] + _word(_STEP))), left[k]
                    kept[k] = np.int32(kept[k] + _survivors(draw, chances[k], rest))
                    draws[k], left[k] = draw, np.int32(rest - 4)
                    n_left = np.int32(n_left + np.int32(rest > np.int32(4)))
            for k in range(size if n_left else 0):
                for rest in range(left[k], 0, -4):
                    draws[k] = _mix(_word(draws[k] + _word(_STEP)))
                    kept[k] += _survivors(draws[k], chances[k], np.int32(rest))
            for k in range(size):
                words[k] = pack(position_in(entries[k]), kept[k])
            for k in range(size):
                block.entries[at(end)] = words[k]
                end += _word(words[k]) != 0
        block.ends[gene] = end
