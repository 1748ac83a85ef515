"""Resolve one or several pseudotimes, with optional weights, into lineages of cells."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ptde.errors import InputError, argument, some_of, unknown_name
from ptde.inputs.dataset import Column, Dataset, as_numbers, cell_times, cell_values, named_columns
from ptde.inputs.types import PerCell, PerCellColumns
from ptde.notices import notify

FEWEST_CELLS = 10
_STAGES = 20  # of equal numbers of cells, in which a lineage's weights are compared
_LEADING = 0.9  # the quantile of a stage's weights that marks its cells on the lineage
_ROLES = {"pseudotime", "time", "weight", "weights", "fate", "prob", "probability", "probabilities"}


@dataclass(frozen=True)
class Lineage:
    name: str
    cells: NDArray[np.intp]  # rows of the matrix
    times: NDArray[np.float64]  # of those cells
    time_names: dict[float, str] | None = None  # where times are an ordered categorical's codes
    depth: NDArray[np.float64] | None = None  # of those cells, once `settle_depth` has found it

    def only(self, is_kept: np.ndarray) -> Self:
        return replace(self, cells=self.cells[is_kept], times=self.times[is_kept])

    @property
    def can_be_tested(self) -> bool:
        return len(self.cells) >= FEWEST_CELLS and varies(self.times)


def find_lineages(
    dataset: Dataset, pseudotime: PerCellColumns, weights: PerCellColumns | None, min_weight: float
) -> tuple[list[Lineage], bool]:
    """The lineages, and whether they were given as a collection, even if of one."""
    times, several = named_columns(dataset, pseudotime, "pseudotime")
    pairs: Sequence[tuple[str, PerCell, PerCell | None]]
    if weights is None:
        pairs = [(name, time, None) for name, time in times]
    elif not (isinstance(min_weight, Real) and 0 < float(min_weight) < math.inf):
        raise InputError(argument("min_weight"), f" must be a positive number, not {min_weight!r}.")
    else:
        shares, several_shares = named_columns(dataset, weights, "weights")
        several = several or several_shares
        pairs = _pair_up(times, shares)
    names = pd.Index([name for name, _, _ in pairs])
    if names.empty:
        raise InputError(argument("pseudotime"), " names no lineage.")
    if names.has_duplicates:
        raise InputError(f"Lineage {some_of(names[names.duplicated()])} is given twice.")
    return [_lineage(dataset, *pair, min_weight) for pair in pairs], several


def select_lineages(lineages: list[Lineage], names: str | list[str] | None) -> list[Lineage]:
    by_name = {lineage.name: lineage for lineage in lineages}
    wanted = list(by_name) if names is None else list(map(str, np.ravel(names)))
    for name in wanted or [""]:
        if name not in by_name:
            raise unknown_name("lineage", name, by_name)
    return [by_name[name] for name in wanted]


def cells_of(lineages: Sequence[Lineage]) -> NDArray[np.intp]:
    """The rows that any of them uses."""
    if len(lineages) == 1:
        return lineages[0].cells
    return np.flatnonzero(np.bincount(np.concatenate([lineage.cells for lineage in lineages])))


def _pair_up(times: list[Column], shares: list[Column]) -> list[tuple[str, PerCell, PerCell]]:
    partners = _partners([name for name, _ in times], [name for name, _ in shares])
    if None not in partners and len(set(partners)) == len(times):
        columns = [shares[partner][1] for partner in partners if partner is not None]
        return [(name, time, share) for (name, time), share in zip(times, columns, strict=True)]
    if len(times) == 1 and len(shares) > 1:
        return [(name, times[0][1], share) for name, share in shares]
    if len(times) != len(shares):
        raise InputError(
            f"There are {len(times)} pseudotimes and {len(shares)} columns of weights. "
            "Give one pseudotime, or one for each column."
        )
    if any(partner not in (None, place) for place, partner in enumerate(partners)):
        raise InputError(
            f"Cannot pair the pseudotimes {some_of([name for name, _ in times])} with the weights "
            f"{some_of([name for name, _ in shares])}: only some names match, and in another "
            "order. Give each lineage's two columns the same name."
        )
    return [(name, time, share) for (name, time), (_, share) in zip(times, shares, strict=True)]


def _partners(times: list[str], shares: list[str]) -> list[int | None]:
    """For each pseudotime, the column of weights that its name points to."""
    best: list[int | None] = [None] * len(times)
    if any(re.fullmatch(r"(pseudotime|weights)\d*", name) for name in (*times, *shares)):
        return best  # named by position, as bare vectors are
    # One pseudotime may serve all fates, so a number at its end is not enough.
    ways: list[Callable[[str], str]] = [str, _lineage_words]
    for key in ways + [_last_number] * (len(times) > 1):
        keys = [key(name) for name in shares]
        found = [
            keys.index(own) if own and keys.count(own) == 1 else None for own in map(key, times)
        ]
        best = min(best, found, key=lambda partners: partners.count(None))
    return best


def _lineage_words(name: str) -> str:
    """Both pseudotime_Lineage2 and lineage2.weight give lineage2."""
    return "".join(
        word for word in re.findall(r"[^\W\d_]+|\d+", name.lower()) if word not in _ROLES
    )


def _last_number(name: str) -> str:
    return name[len(name.rstrip("0123456789")) :]


def _lineage(
    dataset: Dataset, name: str, time: PerCell, weight: PerCell | None, min_weight: float
) -> Lineage:
    times, time_names = cell_times(dataset, time)
    used, rule = np.isfinite(times), "a finite pseudotime"
    if weight is not None:
        weights = as_numbers(cell_values(dataset, weight, "weights"), "weights")
        used &= weights > 0
        used[used] = weights[used] >= min_weight * _attainable(times[used], weights[used])
        rule += f" and a weight of at least {min_weight:g} of the lineage's highest by then"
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
    return Lineage(name, cells, times, time_names)


def _attainable(times: NDArray[np.float64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each cell, the weight that the lineage's leading cells have reached by its time, up to 1.

    Progenitors share their probability among all fates, so a rare fate's starts low. It then rises
    in the cells that take that fate, and falls in the others. Slingshot's weights start at 1.
    """
    ranks = pd.Series(times).rank(method="min").to_numpy() - 1
    stages = ranks * min(_STAGES, len(times) // FEWEST_CELLS) // len(times)
    leading = pd.Series(np.minimum(weights, 1.0)).groupby(stages).quantile(_LEADING, "higher")
    return leading.cummax()[stages].to_numpy(np.float64)


def varies(values: np.ndarray) -> bool:
    """Whether some two values lie below some other two, without which t* is always zero."""
    for some in (values[:100], values):  # the first few mostly tell
        ends = np.partition(some, (1, len(some) - 2))
        if ends[1] < ends[-2]:
            return True
    return False
