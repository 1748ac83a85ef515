"""The first pass over a matrix: what it holds, and whether its storage is sound."""

from dataclasses import dataclass

import numpy as np

from ptde._compiled.intrinsics import borrowed
from ptde._compiled.jit import Ints, Longs, at, inner, kernel
from ptde._compiled.packs import WIDTH
from ptde._compiled.workers import Workers
from ptde.matrix.layout import Matrix
from ptde.matrix.reading import new_buffers, read_line
from ptde.matrix.slab import Decoding, Slab, is_plain, prefetch_entry

_LARGEST_COUNT = 2**20  # larger whole numbers are ranked by sorting, like any others
ROUNDING = 1e-4  # a negative value above minus this is what a subtraction left of a zero
_FRACTIONAL, _NEGATIVE, _LARGE, _ZERO, _DISORDERED = range(5)


@dataclass(frozen=True)
class Survey:
    detected: Longs  # non-zeros of each gene
    fingerprints: np.ndarray  # of each cell's non-zeros, in any layout; 0 for an empty cell
    first_bad_gene: int | None  # with NaN or inf
    is_whole: bool
    has_negatives: bool
    has_large_values: bool
    stores_zeros: bool  # in a sparse matrix
    is_canonical: (
        bool  # indices rise along every line, within the shape. If not, the rest is partial
    )

    @property
    def is_counts(self) -> bool:
        return self.is_whole and not self.has_negatives and not self.has_large_values

    def with_part(self, other: "Survey") -> "Survey":
        """Of both, which cover different lines of one matrix."""
        bad_genes = [
            each.first_bad_gene for each in (self, other) if each.first_bad_gene is not None
        ]
        return Survey(
            self.detected + other.detected,
            self.fingerprints + other.fingerprints,
            min(bad_genes, default=None),
            self.is_whole and other.is_whole,
            self.has_negatives or other.has_negatives,
            self.has_large_values or other.has_large_values,
            self.stores_zeros or other.stores_zeros,
            self.is_canonical and other.is_canonical,
        )


def survey(matrix: Matrix, workers: Workers) -> Survey:
    n_cells, n_genes = matrix.shape
    detected, not_finite, flags, fingerprints = matrix.sum_over_slabs(
        "Checking",
        workers,
        lambda: (
            *(np.zeros(size, np.int64) for size in (n_genes, n_genes, 5)),
            np.zeros(n_cells, np.uint32),
        ),
        lambda slab, totals: _survey(slab, Decoding(), *totals),
    )
    return Survey(
        detected=detected,
        fingerprints=fingerprints,
        first_bad_gene=int(not_finite.nonzero()[0][0]) if not_finite.any() else None,
        is_whole=not flags[_FRACTIONAL],
        has_negatives=bool(flags[_NEGATIVE]),
        has_large_values=bool(flags[_LARGE]),
        stores_zeros=bool(flags[_ZERO]),
        is_canonical=not flags[_DISORDERED],
    )


@kernel
def _survey(
    slab: Slab,
    decoding: Decoding,
    detected: Longs,
    not_finite: Longs,
    flags: Longs,
    fingerprints: np.ndarray,
) -> None:
    slab, decoding = borrowed(slab), borrowed(decoding)
    buffers = new_buffers(slab)
    for line in range(len(slab.offsets) - 1):
        start, stop = slab.offsets[line], slab.offsets[line + 1]
        if stop - start > slab.line_length:
            flags[_DISORDERED] = 1
        elif is_plain(slab, decoding):
            own, row = slab.plain_indices[start:stop], slab.plain_values[start:stop]
            _survey_line(slab, line, own, row, detected, not_finite, flags, fingerprints)
        else:
            others, doubles = read_line(slab, decoding, line, buffers)
            _survey_line(slab, line, others, doubles, detected, not_finite, flags, fingerprints)


@inner
def _hash(gene: int, value: float) -> np.uint32:
    bits = np.float32(value).view(np.uint32)
    mixed = np.uint32((np.uint32(gene) + (bits >> np.uint32(8))) * np.uint32(0x9E3779B1))
    return np.uint32(mixed ^ (mixed >> np.uint32(15))) if value != 0 else np.uint32(0)


@inner
def _survey_line(
    slab: Slab,
    line: int,
    indices: Ints,
    values: np.ndarray,
    detected: Longs,
    not_finite: Longs,
    flags: Longs,
    fingerprints: np.ndarray,
) -> None:
    if len(indices) == 0:
        return
    # In rising order, the ends show the range. Any other order is checked when it is mended.
    disordered = indices[0] < 0 or indices[len(indices) - 1] >= slab.line_length
    unusual, fingerprint = _is_unusual(values[0]), _hash(indices[0], values[0])
    for k in range(len(indices) - 1):
        disordered |= indices[k] >= indices[k + 1]
        unusual |= _is_unusual(values[k + 1])
        fingerprint = np.uint32(fingerprint + _hash(indices[k + 1], values[k + 1]))
    if disordered:
        flags[_DISORDERED] = 1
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
        _note_unusual(
            -1 if slab.lines_are_cells else own, indices, values, detected, not_finite, flags
        )


@inner
def _is_unusual(value: float) -> bool:
    single = np.float32(value)  # narrow constants keep a float32's tests narrow
    return (
        (np.rint(value) != value)
        | (single <= np.float32(0))
        | (single >= np.float32(_LARGEST_COUNT))
    )


@inner
def _note_unusual(
    gene: int, indices: Ints, values: np.ndarray, detected: Longs, not_finite: Longs, flags: Longs
) -> None:
    """`gene` is the line's, or -1 if the line is a cell."""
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
