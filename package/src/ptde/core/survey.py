"""The first pass over a matrix: what it holds, and whether its storage is sound."""

from dataclasses import dataclass

import numpy as np

from ptde.core.jit import Longs, at, kernel
from ptde.core.matrix import Matrix
from ptde.core.slab import Decoding, Slab, read
from ptde.core.workers import Workers
from ptde.errors import InputError

_LARGEST_COUNT = 2**20  # larger whole numbers are ranked by sorting, like any others
_FRACTIONAL, _NEGATIVE, _LARGE, _ZERO, _DISORDERED, _OUT_OF_RANGE = range(6)


@dataclass(frozen=True)
class Survey:
    detected: Longs  # non-zeros of each gene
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
    n_genes = matrix.shape[1]
    detected, not_finite, flags = matrix.sum_over_slabs(
        "Checking",
        workers,
        lambda: tuple(np.zeros(size, np.int64) for size in (n_genes, n_genes, 6)),
        lambda slab, totals: _survey(slab, Decoding(), *totals),
    )
    if flags[_OUT_OF_RANGE]:
        raise InputError("The sparse matrix is corrupt: it has indices outside its shape.")
    return Survey(
        detected=detected,
        first_bad_gene=int(not_finite.nonzero()[0][0]) if not_finite.any() else None,
        is_whole=not flags[_FRACTIONAL],
        has_negatives=bool(flags[_NEGATIVE]),
        has_large_values=bool(flags[_LARGE]),
        stores_zeros=bool(flags[_ZERO]),
        is_canonical=not flags[_DISORDERED],
    )


@kernel
def _survey(
    slab: Slab, decoding: Decoding, detected: Longs, not_finite: Longs, flags: Longs
) -> None:
    indices, values = np.empty(slab.line_length, np.int32), np.empty(slab.line_length)
    for line in range(len(slab.offsets) - 1):
        start, stop = slab.offsets[line], slab.offsets[line + 1]
        if stop - start > slab.line_length:
            flags[_DISORDERED] = 1
            return
        count = read(slab, decoding, line, start, stop, indices, values)
        fractional, negative, large, disordered, bad, zeros = False, False, False, False, False, 0
        for k in range(count):
            value = values[k]
            fractional |= np.rint(value) != value
            negative |= value < 0.0
            large |= value >= _LARGEST_COUNT
            bad |= not abs(value) < np.inf
            zeros += value == 0.0
        for k in range(count - 1):
            disordered |= indices[k] >= indices[k + 1]
        for k in range(count if disordered else min(count, 2)):
            index = indices[k if disordered else k * (count - 1)]  # of rising ones, the two ends
            if not 0 <= index < slab.line_length:
                flags[_OUT_OF_RANGE] = 1
                return
        flags[_FRACTIONAL] |= fractional
        flags[_NEGATIVE] |= negative
        flags[_LARGE] |= large
        flags[_ZERO] |= zeros > 0
        flags[_DISORDERED] |= disordered
        if slab.lines_are_cells:
            for k in range(count):
                detected[at(indices[k])] += values[k] != 0.0
        else:
            detected[slab.first_line + line] += count - zeros
        for k in range(count if bad else 0):
            gene = indices[k] if slab.lines_are_cells else slab.first_line + line
            not_finite[gene] += not abs(values[k]) < np.inf
