"""Samples, conditions, covariates and depth, and the rule that tells labels from amounts."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ptde.errors import InputError, Wording, argument, some_of, unknown_name
from ptde.inputs.dataset import Dataset, as_numbers, cell_values, named_columns
from ptde.inputs.types import PerCell, PerCellColumns

_SMALLEST_GROUP = 3  # cells; numbers that mostly occur less often label nothing


@dataclass(frozen=True)
class Variable:
    name: str
    values: np.ndarray  # places in `levels`, or amounts
    levels: tuple[str, ...] | None = None

    @property
    def is_categorical(self) -> bool:
        return self.levels is not None

    @property
    def kind(self) -> str:
        return "categorical" if self.is_categorical else "continuous"

    def with_levels_of(self, cells: np.ndarray) -> Self:
        """Only the levels that occur in these cells. The other cells' values lose their meaning."""
        if self.levels is None:
            return self
        occurs = np.bincount(self.values[cells], minlength=len(self.levels)) > 0
        levels = tuple(self.levels[code] for code in np.flatnonzero(occurs))
        return replace(self, values=(np.cumsum(occurs) - 1)[self.values], levels=levels)

    def among(self, cells: np.ndarray) -> Self:
        narrowed = self.with_levels_of(cells)
        return replace(narrowed, values=narrowed.values[cells])

    def varies_within(self, groups: np.ndarray) -> np.ndarray:
        """For each cell: whether its value is not that of the last cell in its group."""
        last = np.empty(groups.max() + 1, self.values.dtype)
        last[groups] = self.values
        return self.values != last[groups]

    def with_reference(self, level: object) -> Self:
        """With this level first. A reference of 1 also names the level "1.0"."""
        assert self.levels is not None
        spellings = (str(level), f"{level}.0", str(level).removesuffix(".0"))
        first = next((self.levels.index(each) for each in spellings if each in self.levels), None)
        if first is None:
            raise unknown_name(f"group in {self.name!r} named", level, self.levels)
        codes = np.where(self.values == first, 0, self.values + (self.values < first))
        levels = (self.levels[first], *self.levels[:first], *self.levels[first + 1 :])
        return replace(self, values=codes, levels=levels)

    def for_strata(self, cells: np.ndarray) -> Self:
        """An amount with few values as labels: conditioning on each assumes nothing of it."""
        if self.is_categorical or len(pd.unique(self.values[cells])) > math.sqrt(len(cells)):
            return self
        codes, levels = pd.factorize(self.values, sort=True)
        return replace(self, values=codes, levels=tuple(map(str, levels)))


class DepthSource(NamedTuple):
    name: str
    values: np.ndarray | None = None  # for every cell; None if it is read from the matrix


def as_variable(
    dataset: Dataset, values: pd.Series, name: str, cells: np.ndarray, as_labels: bool
) -> Variable:
    """For every cell, of which `cells` must have a value.

    Levels are in a categorical's own order, or else sorted.
    """
    if not as_labels:
        variable = Variable(name, as_numbers(values, repr(name)))
        is_missing = ~np.isfinite(variable.values)
    else:
        codes, levels = pd.factorize(values, sort=True)
        variable, is_missing = Variable(name, codes, tuple(map(str, levels))), codes < 0
    if len(rows := cells[is_missing[cells]]):
        fault = "missing or infinite" if np.isinf(variable.values[rows]).any() else "missing"
        raise InputError(
            f"{name!r} is {fault} in {len(rows):,} cells ({some_of(dataset.cells[rows], 3)}). "
            "Fill those in, or leave the cells out by giving them no pseudotime."
        )
    return variable


def find_samples(dataset: Dataset, given: PerCell | None, cells: np.ndarray) -> Variable | None:
    if given is None:
        return None
    name, values = _named(dataset, given, "samples")
    return as_variable(dataset, values, name, cells, as_labels=True).with_levels_of(cells)


def find_covariates(
    dataset: Dataset, given: PerCellColumns | None, cells: np.ndarray, samples: Variable | None
) -> list[Variable]:
    n_replicates = len(cells) if samples is None else len(samples.levels or ())
    most_labels = min(math.sqrt(len(cells)), n_replicates / 2)
    covariates = []
    for name, column in [] if given is None else named_columns(dataset, given, "covariate")[0]:
        values = cell_values(dataset, column, "covariate").infer_objects()
        as_labels = _holds_labels(values.iloc[cells], name, most_labels)
        covariates.append(as_variable(dataset, values, name, cells, as_labels))
    return covariates


def find_condition(
    dataset: Dataset,
    given: PerCell | None,
    reference: object,
    cells: np.ndarray,
    samples: Variable | None,
) -> Variable | None:
    """With the reference as its first level. To name one says that numbers are labels."""
    if given is None:
        return None
    name, values = _named(dataset, given, "condition")
    own = values.iloc[cells]
    as_labels = reference is not None or _holds_labels(own, name)
    if not as_labels and values.dtype.kind in "iu":
        _ask_if_groups(own, name, None if samples is None else samples.values[cells])
    condition = as_variable(dataset, values, name, cells, as_labels).with_levels_of(cells)
    return condition if reference is None else condition.with_reference(reference)


def _ask_if_groups(numbers: pd.Series, name: str, samples: np.ndarray | None) -> None:
    """Whole numbers are an amount only if most replicates have one of their own, as with ages."""
    repeats = (numbers if samples is None else numbers.groupby(samples).first()).value_counts()
    if np.count_nonzero(repeats == 1) <= repeats.sum() / 2:
        raise InputError(
            f"{name!r} holds the whole numbers {some_of(sorted(repeats.index))}, which could be "
            "categories or an amount. Say which: ",
            Wording(
                'convert it with `.astype("category")` or with `.astype(float)`.',
                "name a --reference for groups, or give it as --amount too.",
            ),
        )


def find_depth(dataset: Dataset, depth: PerCell | None, cells: np.ndarray) -> DepthSource | None:
    """The `depth` argument. A key or a vector must be complete in `cells`."""
    if depth is None or (isinstance(depth, str) and depth == "none"):
        return None
    if isinstance(depth, str) and depth == "auto":
        return DepthSource("counts of all genes")
    given = cell_values(dataset, depth, "depth")
    values = as_variable(dataset, given, "depth", cells, as_labels=False).values
    if not values[cells].min() >= 0 < values[cells].max():
        raise InputError(
            argument("depth"),
            f" goes down to {values[cells].min():g}, but counts must be proportional to it. "
            "Give totals or size factors, not their logarithms or z-scores.",
        )
    return DepthSource(f"obs: {depth}" if isinstance(depth, str) else "vector", values)


def _holds_labels(values: pd.Series, name: str, most_labels: float | None = None) -> bool:
    """Text, categories and any two values are labels, and other floats are an amount.

    Whole numbers may be either. To adjust for up to `most_labels` of them as labels is valid in
    both cases. That does not hold for what is tested, which gives no limit.
    """
    if values.dtype.kind not in "iuf":
        return True
    if np.isinf(values).any():
        return False  # and is then refused
    repeats = values.value_counts(sort=False)
    if len(repeats) <= 2:
        return True
    if values.dtype.kind == "f" or most_labels is None:
        return False
    if len(repeats) <= most_labels:
        return True
    if repeats[repeats < _SMALLEST_GROUP].sum() > len(values) / 2:
        return False
    raise InputError(
        f"Covariate {name!r} holds {len(repeats):,} different whole numbers, which could be labels "
        "or amounts. Say which: ",
        Wording(
            'convert it with `.astype("category")` or with `.astype(float)`.',
            "give it as --batch or as --amount.",
        ),
    )


def _named(dataset: Dataset, given: PerCell, what: str) -> tuple[str, pd.Series]:
    values = cell_values(dataset, given, what).infer_objects()
    return what if values.name is None else str(values.name), values
