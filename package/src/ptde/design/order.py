"""The order in which the statistics meet a lineage's cells."""

from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats, Ints, Longs

_LONG_RUN = 50


class CellOrder(NamedTuple):
    """A cell's *position* is its place in these arrays."""

    cells: Ints  # the matrix's row
    times: Floats  # on the user's scale
    ranks: Floats  # the mid-ranks of `times`, from 0 to 1
    strata: Ints  # cells are compared within these
    tie_sizes: Longs  # of the runs of positions that t* takes for one time
    exposure: Floats | None = None  # what a gene's mean is proportional to within a stratum


def run_lengths(in_order: np.ndarray) -> np.ndarray:
    """The sizes of the runs of equal values."""
    starts = np.flatnonzero(in_order[1:] != in_order[:-1]) + 1
    return np.diff(starts, prepend=0, append=len(in_order))


def sums_by(labels: np.ndarray, values: Floats | None = None, n_labels: int = 0) -> Floats:
    """As `np.bincount`, whose additions wait for each other where a label repeats in a run."""
    is_new = labels[1:] != labels[:-1]
    if np.count_nonzero(is_new) < len(labels) // _LONG_RUN:
        starts = np.append(0, np.flatnonzero(is_new) + 1)
        sums = run_lengths(labels) if values is None else np.add.reduceat(values, starts)
        labels, values = labels[starts], sums
    return np.bincount(labels, values, n_labels).astype(np.float64, copy=False)


def mid_ranks(sizes: np.ndarray) -> Floats:
    """Of sorted values in runs of these sizes, on a scale from 0 to 1."""
    if len(sizes) == sizes.sum():
        return np.arange(0.5, len(sizes)) / len(sizes)
    return np.repeat((np.cumsum(sizes) - 0.5 * sizes) / sizes.sum(), sizes)


def in_time_order(cells: np.ndarray, times: Floats) -> CellOrder:
    """The paper's test: cells in order of pseudotime, in one stratum."""
    order = times.argsort()
    times = times[order]
    sizes, strata = run_lengths(times), np.zeros(len(cells), np.int32)
    return CellOrder(cells[order].astype(np.int32), times, mid_ranks(sizes), strata, sizes)
