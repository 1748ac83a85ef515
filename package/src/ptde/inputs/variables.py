"""Resolve samples, conditions and covariates into labels or amounts."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ptde.errors import InputError, Wording, some_of, unknown_name
from ptde.inputs.dataset import Dataset, as_numbers, cell_values, named_columns
from ptde.inputs.types import PerCell, PerCellColumns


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

    def starting_with(self, level: object) -> Self:
        assert self.levels is not None
        if str(level) not in self.levels:
            raise unknown_name(f"group in {self.name!r} named", level, self.levels)
        first = self.levels.index(str(level))
        codes = np.where(self.values == first, 0, self.values + (self.values < first))
        levels = (self.levels[first], *self.levels[:first], *self.levels[first + 1 :])
        return replace(self, values=codes, levels=levels)


def find_variable(
    dataset: Dataset, given: PerCell, what: str, cells: np.ndarray, as_labels: bool = False
) -> Variable:
    """Numbers are amounts unless `as_labels`."""
    values = cell_values(dataset, given, what).infer_objects()
    name = what if values.name is None else str(values.name)
    return as_variable(dataset, values, name, cells, as_labels or values.dtype.kind not in "iuf")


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


def find_variables(
    dataset: Dataset, given: PerCellColumns | None, what: str, cells: np.ndarray
) -> list[Variable]:
    columns = [] if given is None else named_columns(dataset, given, what)[0]
    variables = []
    for name, column in columns:
        values = cell_values(dataset, column, what).infer_objects()
        # Two values give one contrast either way.
        if values.dtype.kind in "iu" and values.iloc[cells].nunique() > 2:
            raise InputError(
                f"{name!r} holds whole numbers, which could be labels or amounts. ",
                Wording(
                    'Convert it with `.astype("category")` or `.astype(float)`.',
                    "Give it as --batch or --amount.",
                ),
            )
        variables.append(as_variable(dataset, values, name, cells, values.dtype.kind not in "iuf"))
    return variables
