"""The first pass over a matrix: what it holds, and whether its storage is sound."""

from dataclasses import dataclass

import numpy as np

from ptde._compiled.intrinsics import borrowed
from ptde._compiled.jit import Ints, Longs, at, inner, kernel
from ptde._compiled.workers import Workers
from ptde.errors import InputError
from ptde.matrix.layout import Matrix
from ptde.matrix.slab import Decoding, Slab, has_plain_rows, read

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
    slab, decoding = borrowed(slab), borrowed(decoding)
    indices, values = np.empty(slab.line_length, np.int32), np.empty(slab.line_length)
    for line in range(len(slab.offsets) - 1):
        start, stop = slab.offsets[line], slab.offsets[line + 1]
        gene = -1 if slab.lines_are_cells else slab.first_line + line
        if stop - start > slab.line_length:
            flags[_DISORDERED] = 1
        elif has_plain_rows(slab, decoding):
            _survey_line(
                slab.plain_indices[start:stop],
                slab.plain_values[start:stop],
                gene,
                slab.line_length,
                detected,
                not_finite,
                flags,
            )
        else:
            count = read(slab, decoding, line, start, stop, indices, values)
            _survey_line(
                indices[:count], values[:count], gene, slab.line_length, detected, not_finite, flags
            )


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
        negative |= values[k] < 0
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
