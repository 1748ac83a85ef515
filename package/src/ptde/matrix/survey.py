"""The first pass over a matrix: what it holds, and whether its storage is sound."""

from dataclasses import dataclass

import numpy as np

from ptde._compiled.intrinsics import borrowed
from ptde._compiled.jit import Ints, Longs, at, inner, kernel
from ptde._compiled.workers import Workers
from ptde.matrix.layout import Matrix
from ptde.matrix.slab import Decoding, Slab, has_plain_rows, read
from ptde.matrix.structure import corrupt

_LARGEST_COUNT = 2**20  # larger whole numbers are ranked by sorting, like any others
ROUNDING = 1e-4  # a negative value above minus this is what a subtraction left of a zero
_FRACTIONAL, _NEGATIVE, _LARGE, _ZERO, _DISORDERED, _OUT_OF_RANGE = range(6)


@dataclass(frozen=True)
class Survey:
    detected: Longs  # non-zeros of each gene
    fingerprints: np.ndarray  # of each cell's non-zeros, in any layout; 0 for an empty cell
    first_bad_gene: int | None  # with NaN or inf
    is_whole: bool
    has_negatives: bool
    has_large_values: bool
    stores_zeros: bool
    is_canonical: bool  # indices rise along every line

    @property
    def is_counts(self) -> bool:
        return self.is_whole and not self.has_negatives and not self.has_large_values


def survey(matrix: Matrix, workers: Workers) -> Survey:
    n_cells, n_genes = matrix.shape
    detected, not_finite, flags, fingerprints = matrix.sum_over_slabs(
        "Checking",
        workers,
        lambda: (
            *(np.zeros(size, np.int64) for size in (n_genes, n_genes, 6)),
            np.zeros(n_cells, np.uint32),
        ),
        lambda slab, totals: _survey(slab, Decoding(), *totals),
    )
    if flags[_OUT_OF_RANGE]:
        raise corrupt("it has indices outside its shape")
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
    indices, values = np.empty(slab.line_length, np.int32), np.empty(slab.line_length)
    for line in range(len(slab.offsets) - 1):
        start, stop = slab.offsets[line], slab.offsets[line + 1]
        own, length = slab.first_line + line, slab.line_length
        gene = -1 if slab.lines_are_cells else own
        if stop - start > length:
            flags[_DISORDERED] = 1
        elif has_plain_rows(slab, decoding):
            genes, row = slab.plain_indices[start:stop], slab.plain_values[start:stop]
            _survey_line(genes, row, gene, length, detected, not_finite, flags)
            fingerprints[own] = _fingerprint(genes, row)
        else:
            count = read(slab, decoding, line, start, stop, indices, values)
            _survey_line(indices[:count], values[:count], gene, length, detected, not_finite, flags)
            if slab.lines_are_cells:
                fingerprints[own] = _fingerprint(indices[:count], values)
            elif not flags[_OUT_OF_RANGE]:
                for k in range(count):
                    fingerprints[at(indices[k])] += _hash(gene, values[k])


@inner
def _hash(gene: int, value: float) -> np.uint32:
    bits = np.float32(value).view(np.uint32)
    mixed = np.uint32((np.uint32(gene) + (bits >> np.uint32(8))) * np.uint32(0x9E3779B1))
    return np.uint32(mixed ^ (mixed >> np.uint32(15))) if value != 0 else np.uint32(0)


@inner
def _fingerprint(genes: Ints, values: np.ndarray) -> np.uint32:
    total = np.uint32(0)
    for k in range(len(genes)):
        total = np.uint32(total + _hash(genes[k], values[k]))
    return total


@inner
def _survey_line(
    indices: Ints,
    values: np.ndarray,
    gene: int,
    length: int,
    detected: Longs,
    not_finite: Longs,
    flags: Longs,
) -> None:
    """`gene` is the line's, or -1 if the line is a cell."""
    disordered, outside = False, len(indices) > 0 and not 0 <= indices[0] < length
    for k in range(len(indices) - 1):
        index = indices[k + 1]
        disordered |= indices[k] >= index
        if not 0 <= index < length:
            outside = True
        elif gene < 0:
            detected[at(index)] += 1
    if outside:
        flags[_OUT_OF_RANGE] = 1
        return
    flags[_DISORDERED] |= disordered
    if gene >= 0:
        detected[gene] += len(indices)
    elif len(indices):
        detected[indices[0]] += 1
    unusual = False
    for k in range(len(values)):
        unusual |= (
            (np.rint(values[k]) != values[k]) | (values[k] <= 0) | (values[k] >= _LARGEST_COUNT)
        )
    if not unusual:
        return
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
