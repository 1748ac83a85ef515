"""Recognise normalised counts, and work out how to undo the normalisation.

Dividing by a cell's total writes that total into the order of every gene's values, and genes
that change move the total. So the adjusted test goes back to the counts where it can. A cell's
smallest value is what a count of one became, and all others must be whole multiples of it.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ptde._compiled.jit import Floats, at, kernel
from ptde._compiled.workers import Workers
from ptde.matrix.layout import Matrix
from ptde.matrix.slab import AS_COUNTS, Decoding, Slab, expm1, read
from ptde.matrix.survey import Survey

Values = Literal["auto", "counts", "linear", "log1p", "log2", "log10"]

_LOGS = {"log1p": 1.0, "log2(1 + x)": math.log(2), "log10(1 + x)": math.log(10), "linear": 0.0}
_LARGEST_LOG = 20.0  # log2 of a million; fractional values that stay below are taken for logs
_FEWEST_GENES = 50  # with fewer, too many cells hold no count of one


@dataclass(frozen=True)
class Scale:
    name: str
    as_stored: Decoding
    log_factor: float = 0.0  # stored = log1p(linear) / log_factor, unless this is 0
    as_counts: Decoding | None = None
    unit: float = 1.0  # the linear value of one count in the median cell
    is_molecules: bool = False  # whether binomial thinning of `as_counts` mimics a lower depth
    keeps_depth: bool = False  # whether `as_counts` is known to grow with the cell's raw total
    one_count: float = 1.0  # about what a single molecule adds to `as_counts`
    obstacle: str = "cannot be taken back to counts"  # why `as_counts` is None


def find_scale(matrix: Matrix, found: Survey, workers: Workers, values: Values = "auto") -> Scale:
    as_stored = Decoding(drop_zeros=found.stores_zeros)
    if found.has_negatives:
        return Scale("signed", as_stored)
    if found.is_whole:
        return Scale("counts", as_stored, as_counts=as_stored, is_molecules=True, keeps_depth=True)

    n_cells = matrix.shape[0]
    smallest, minus_largest = matrix.sum_over_slabs(
        "Checking the scale",
        workers,
        lambda: (np.full(n_cells, np.inf), np.zeros(1)),
        lambda slab, totals: _extremes(slab, as_stored, *totals),
        np.minimum,
    )
    may_be_log = -minus_largest[0] <= _LARGEST_LOG
    for name, log_factor in _LOGS.items() if matrix.shape[1] >= _FEWEST_GENES else ():
        if log_factor and not may_be_log:
            continue
        units = np.expm1(smallest * log_factor) if log_factor else smallest
        as_counts = Decoding(AS_COUNTS, found.stores_zeros, log_factor, 1.0 / units)
        if _gives_whole_numbers(matrix, as_stored, as_counts, workers):
            unit = float(np.median(units[np.isfinite(units)]))
            return Scale(
                f"normalised counts, {name}", as_stored, log_factor, as_counts, unit, True, True
            )
    return Scale("log1p", as_stored, 1.0) if may_be_log else Scale("linear", as_stored)


def _gives_whole_numbers(
    matrix: Matrix, as_stored: Decoding, as_counts: Decoding, workers: Workers
) -> bool:
    ((multiples, misfits),) = matrix.sum_over_slabs(
        "Checking the scale",
        workers,
        lambda: (np.zeros(2),),
        lambda slab, totals: _count_misfits(slab, as_stored, as_counts, *totals),
    )
    return bool(multiples >= matrix.shape[0] and misfits <= 0.01 * multiples)


@kernel
def _extremes(slab: Slab, decoding: Decoding, smallest: Floats, minus_largest: Floats) -> None:
    indices, values = np.empty(slab.line_length, np.int32), np.empty(slab.line_length)
    bits = values.view(np.int64)  # positive floats order as their bits, and integers vectorise
    ends = np.zeros(2)
    low, high = ends.view(np.int64)[:1], ends.view(np.int64)[1:]
    for line in range(len(slab.offsets) - 1):
        count = read(
            slab, decoding, line, slab.offsets[line], slab.offsets[line + 1], indices, values
        )
        least, most = bits[0], high[0]
        for k in range(count):
            least, most = min(least, bits[k]), max(most, bits[k])
        low[0], high[0] = least, most
        if not slab.lines_are_cells:
            for k in range(count):
                smallest[at(indices[k])] = min(smallest[at(indices[k])], values[k])
        elif count:
            smallest[slab.first_line + line] = ends[0]
    minus_largest[0] = min(minus_largest[0], -ends[1])


@kernel
def _count_misfits(slab: Slab, decoding: Decoding, as_counts: Decoding, totals: Floats) -> None:
    indices, values = np.empty(slab.line_length, np.int32), np.empty(slab.line_length)
    for line in range(len(slab.offsets) - 1):
        count = read(
            slab, decoding, line, slab.offsets[line], slab.offsets[line + 1], indices, values
        )
        for k in range(count if as_counts.log_factor > 0 else 0):
            values[k] = expm1(values[k] * as_counts.log_factor)
        multiples, misfits = 0, 0
        for k in range(count):
            cell = slab.first_line + line if slab.lines_are_cells else indices[k]
            multiple = values[k] * as_counts.per_unit[at(cell)]
            multiples += multiple > 1.05
            misfits += (abs(multiple - np.rint(multiple)) > 0.05) | (multiple > 1e5)
        totals[0] += multiples
        totals[1] += misfits
