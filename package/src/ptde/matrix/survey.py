"""The first pass over a matrix: what it holds, and whether its storage is sound."""

from typing import Any, NamedTuple

import numpy as np

from ptde._compiled.intrinsics import borrowed
from ptde._compiled.jit import Ints, Longs, at, inner, kernel
from ptde._compiled.packs import WIDTH
from ptde._compiled.workers import Workers
from ptde.matrix.layout import Matrix, Totals
from ptde.matrix.reading import new_buffers, read_line
from ptde.matrix.slab import Decoding, Slab, is_plain, prefetch_entry

_LARGEST_COUNT = 2**20  # larger whole numbers are ranked by sorting, like any others
ROUNDING = 1e-4  # a negative value above minus this is what a subtraction left of a zero
_FRACTIONAL, _NEGATIVE, _LARGE, _ZERO, _DISORDERED = range(5)


class Survey(NamedTuple):
    detected: Longs  # non-zeros of each gene
    not_finite: Longs  # NaN and inf in each gene
    fingerprints: np.ndarray  # a hash of each cell's non-zeros, in any layout; 0 if it has none
    has_fractions: bool
    has_negatives: bool
    has_large_values: bool
    stores_zeros: bool  # in a sparse matrix
    is_disordered: bool  # some indices do not rise, or leave the shape; the rest is then partial

    def plus(self, other: "Survey") -> "Survey":
        """The survey of two parts of a matrix together."""
        fields: Any = zip(self, other, strict=True)
        return Survey._make(np.add(*pair) for pair in fields)

    @property
    def is_counts(self) -> bool:
        return not (self.has_fractions or self.has_negatives or self.has_large_values)

    @property
    def first_bad_gene(self) -> int | None:
        return int(self.not_finite.nonzero()[0][0]) if self.not_finite.any() else None


def survey(matrix: Matrix, workers: Workers) -> Survey:
    n_cells, n_genes = matrix.shape

    def new_totals() -> Totals:
        detected, not_finite = np.zeros((2, n_genes), np.int64)
        return detected, not_finite, np.zeros(n_cells, np.uint32), np.zeros(5, np.bool_)

    detected, not_finite, fingerprints, flags = matrix.sum_over_slabs(
        "Checking", workers, new_totals, lambda slab, totals: _survey(slab, Decoding(), totals)
    )
    return Survey(detected, not_finite, fingerprints, *flags.tolist())


@kernel
def _survey(slab: Slab, decoding: Decoding, totals: Totals) -> None:
    slab, decoding, totals = borrowed(slab), borrowed(decoding), borrowed(totals)
    buffers, flags = new_buffers(slab), totals[-1]
    for line in range(len(slab.offsets) - 1):
        start, stop = slab.offsets[line], slab.offsets[line + 1]
        if stop - start > slab.line_length:
            flags[_DISORDERED] = True
        elif is_plain(slab, decoding):
            own, row = slab.plain_indices[start:stop], slab.plain_values[start:stop]
            _survey_line(slab, line, own, row, totals)
        else:
            others, doubles = read_line(slab, decoding, line, buffers)
            _survey_line(slab, line, others, doubles, totals)


@inner
def _hash(gene: int, value: float) -> np.uint32:
    bits = np.float32(value).view(np.uint32)
    mixed = np.uint32((np.uint32(gene) + (bits >> np.uint32(8))) * np.uint32(0x9E3779B1))
    return np.uint32(mixed ^ (mixed >> np.uint32(15))) if value != 0 else np.uint32(0)


@inner
def _survey_line(slab: Slab, line: int, indices: Ints, values: np.ndarray, totals: Totals) -> None:
    detected, _, fingerprints, flags = totals
    if len(indices) == 0:
        return
    # If the indices rise, the ends show their range. Otherwise they are checked before sorting.
    disordered = indices[0] < 0 or indices[len(indices) - 1] >= slab.line_length
    unusual, fingerprint = _is_unusual(values[0]), _hash(indices[0], values[0])
    for k in range(len(indices) - 1):
        disordered |= indices[k] >= indices[k + 1]
        unusual |= _is_unusual(values[k + 1])
        fingerprint = np.uint32(fingerprint + _hash(indices[k + 1], values[k + 1]))
    if disordered:
        flags[_DISORDERED] = True
        return
    own, upcoming = slab.first_line + line, slab.offsets[line + 1]
    if slab.lines_are_cells:
        fingerprints[own] = fingerprint
        for first in range(0, len(indices) - WIDTH + 1, WIDTH):
            prefetch_entry(slab, upcoming + first)
            for k in range(first, first + WIDTH):
                detected[at(indices[at(k)])] += 1
        for k in range(len(indices) & -WIDTH, len(indices)):
            detected[at(indices[at(k)])] += 1
    else:
        detected[own] += len(indices)
        for k in range(len(indices)):
            fingerprints[at(indices[k])] += _hash(own, values[k])
    if unusual:
        _note_unusual(-1 if slab.lines_are_cells else own, indices, values, totals)


@inner
def _is_unusual(value: float) -> bool:
    """Whether it is anything but a positive count."""
    single = np.float32(value)  # so that a float32 is compared without being widened
    return (
        (np.rint(value) != value)
        | (single <= np.float32(0))
        | (single >= np.float32(_LARGEST_COUNT))
    )


@inner
def _note_unusual(gene: int, indices: Ints, values: np.ndarray, totals: Totals) -> None:
    """`gene` is the line's, or -1 if the line is a cell."""
    detected, not_finite, _, flags = totals
    fractional, negative, large, bad, zero = False, False, False, False, False
    for k in range(len(values)):
        fractional |= np.rint(values[k]) != values[k]
        negative |= values[k] < -ROUNDING
        large |= values[k] >= _LARGEST_COUNT
        bad |= not abs(values[k]) < np.inf
        zero |= values[k] == 0
    flags[_FRACTIONAL] |= fractional
    flags[_NEGATIVE] |= negative
    flags[_LARGE] |= large
    flags[_ZERO] |= zero
    for k in range(len(values) if bad or zero else 0):
        detected[at(indices[k] if gene < 0 else gene)] -= values[k] == 0
    for k in range(len(values) if bad else 0):
        not_finite[indices[k] if gene < 0 else gene] += not abs(values[k]) < np.inf
