"""All that the test needs of pseudotime and covariates. It is worked out once, for all genes."""

from typing import NamedTuple

import numpy as np

from ptde.core.jit import Floats, Ints, Longs
from ptde.core.null import TimeLaw, time_law
from ptde.core.runs import Ties, find_ties
from ptde.core.trend import TrendGrid, trend_grid


class Design(NamedTuple):
    cells: Ints  # the matrix's row at each position
    ties: Ties
    law: TimeLaw
    strata: Ints  # of each position
    grid: TrendGrid


def run_lengths(in_order: np.ndarray) -> np.ndarray:
    """The sizes of the runs of equal values."""
    starts = np.flatnonzero(in_order[1:] != in_order[:-1]) + 1
    return np.diff(starts, prepend=0, append=len(in_order))


def mid_ranks(sizes: np.ndarray) -> Floats:
    """Of sorted values in runs of these sizes, on a scale from 0 to 1."""
    return np.repeat((np.cumsum(sizes) - 0.5 * sizes) / sizes.sum(), sizes)


def plain_design(cells: np.ndarray, times: Floats) -> Design:
    """The paper's test: cells in order of pseudotime, in one stratum."""
    order = times.argsort()
    times = times[order]
    sizes, strata = run_lengths(times), np.zeros(len(cells), np.int64)
    return _design(cells[order], sizes, strata, trend_grid(times, mid_ranks(sizes), strata))


def stratified_design(
    cells: np.ndarray,
    times: Floats,
    ranks: Floats,
    strata: Longs,
    conditional_ranks: Floats,
    tie_sizes: Longs,
    depth: Floats | None,
) -> Design:
    """Cells in order of their conditional rank. `ranks` are the mid-ranks of `times`."""
    order = conditional_ranks.argsort()
    grid = trend_grid(times, ranks, strata, depth)
    grid = grid._replace(bin_of_position=grid.bin_of_position[order])
    return _design(cells[order], tie_sizes, strata[order], grid)


def _design(cells: np.ndarray, tie_sizes: np.ndarray, strata: Longs, grid: TrendGrid) -> Design:
    law = time_law(np.append(0.0, np.cumsum(tie_sizes)))
    return Design(cells.astype(np.int32), find_ties(tie_sizes), law, strata.astype(np.int32), grid)
