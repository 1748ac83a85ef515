"""Resolve one or several pseudotimes, with optional weights, into lineages of cells."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ptde.errors import InputError, some_of
from ptde.inputs.dataset import Dataset, as_numbers, cell_times, cell_values, named_columns
from ptde.notices import notify

FEWEST_CELLS = 10


@dataclass(frozen=True)
class Lineage:
    name: str
    cells: NDArray[np.intp]  # rows of the matrix
    times: NDArray[np.float64]  # of those cells


def find_lineages(
    dataset: Dataset, pseudotime: Any, weights: Any, min_weight: float
) -> tuple[list[Lineage], bool]:
    """The lineages, and whether they were given as a collection, even if of one."""
    times, several = named_columns(dataset, pseudotime, "pseudotime")
    if weights is None:
        pairs = [(name, time, None) for name, time in times]
    elif not (isinstance(min_weight, Real) and 0 < float(min_weight) < math.inf):
        raise InputError(f"`min_weight` must be a positive number, not {min_weight!r}.")
    else:
        shares, several_shares = named_columns(dataset, weights, "weights")
        several = several or several_shares
        pairs = _pair_up(times, shares)
    names = pd.Index([name for name, _, _ in pairs])
    if names.empty:
        raise InputError("`pseudotime` names no lineage.")
    if names.has_duplicates:
        raise InputError(f"Lineage {some_of(names[names.duplicated()])} is given twice.")
    return [_lineage(dataset, *pair, min_weight) for pair in pairs], several


def _pair_up(
    times: list[tuple[str, Any]], shares: list[tuple[str, Any]]
) -> list[tuple[str, Any, Any]]:
    if len(times) == 1 and len(shares) > 1:
        return [(name, times[0][1], share) for name, share in shares]
    if len(times) != len(shares):
        raise InputError(
            f"There are {len(times)} pseudotimes and {len(shares)} columns of weights. "
            "Give one pseudotime, or one for each column."
        )
    if dict(times).keys() == dict(shares).keys():
        return [(name, time, dict(shares)[name]) for name, time in times]
    return [(name, time, share) for (name, time), (_, share) in zip(times, shares, strict=True)]


def _lineage(dataset: Dataset, name: str, time: Any, weight: Any, min_weight: float) -> Lineage:
    times = cell_times(dataset, time)
    used, rule = np.isfinite(times), "a finite pseudotime"
    if weight is not None:
        used &= as_numbers(cell_values(dataset, weight, "weights"), "weights") >= min_weight
        rule += f" and a weight of at least {min_weight:g}"
    cells = np.flatnonzero(used)
    if len(cells) < FEWEST_CELLS:
        raise InputError(
            f"Lineage {name!r} has {len(cells)} cells with {rule}; "
            f"the test needs at least {FEWEST_CELLS}."
        )
    times = times[cells]
    if not varies(times):
        raise InputError(
            f"Pseudotime is constant in lineage {name!r}, in all cells or all but the first and "
            "last, so there is nothing to test."
        )
    if len(cells) < len(used):
        notify(
            f"Lineage {name!r}: left out {len(used) - len(cells):,} of {len(used):,} cells "
            f"({len(cells):,} have {rule})."
        )
    return Lineage(name, cells, times)


def varies(values: np.ndarray) -> bool:
    """Whether some two values lie below some other two, without which t* is always zero."""
    ends = np.partition(values, (1, len(values) - 2))
    return bool(ends[1] < ends[-2])
