"""Resolve what the user wants adjusted for into categorical and continuous covariates."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ptde.errors import InputError, Wording, some_of
from ptde.inputs.dataset import Dataset, as_numbers, cell_values, named_columns
from ptde.inputs.types import PerCellColumns

_SMALLEST_GROUP = 3  # cells; numbers that mostly occur less often label nothing


@dataclass(frozen=True)
class Covariate:
    name: str
    values: np.ndarray  # for every cell: codes if categorical, else numbers
    is_categorical: bool

    @property
    def kind(self) -> str:
        return "categorical" if self.is_categorical else "continuous"


def find_covariates(
    dataset: Dataset, covariates: PerCellColumns | None, cells: np.ndarray
) -> list[Covariate]:
    """`cells` are those that some lineage uses; the others may lack a value."""
    found = []
    for name, column in (
        [] if covariates is None else named_columns(dataset, covariates, "covariate")[0]
    ):
        values = cell_values(dataset, column, "covariate").infer_objects()
        if values.dtype.kind in "iuf" and _is_amount(values.iloc[cells], name):
            found.append(continuous(dataset, values, name, cells))
        else:
            codes = pd.factorize(values)[0]
            _refuse_missing(dataset, codes < 0, name, cells)
            found.append(Covariate(name, codes, True))
    return found


def _is_amount(values: pd.Series, name: str) -> bool:
    """Floats are amounts. Integers may be labels too, and the user must say if that matters."""
    if np.isinf(values).any():
        return True
    repeats = values.value_counts()
    if len(repeats) <= math.sqrt(len(values)):
        return False  # conditioning on each of a few values is right for amounts as well
    if values.dtype.kind == "f" or repeats[repeats < _SMALLEST_GROUP].sum() > len(values) / 2:
        return True
    raise InputError(
        f"Covariate {name!r} holds {len(repeats):,} different whole numbers, which could be labels "
        "or amounts. Say which: ",
        Wording(
            'convert it with `.astype("category")` or with `.astype(float)`.',
            "give it as --batch or as --amount.",
        ),
    )


def continuous(dataset: Dataset, values: pd.Series, name: str, cells: np.ndarray) -> Covariate:
    numbers = as_numbers(values, repr(name))
    _refuse_missing(dataset, ~np.isfinite(numbers), name, cells)
    return Covariate(name, numbers, False)


def _refuse_missing(dataset: Dataset, missing: np.ndarray, name: str, cells: np.ndarray) -> None:
    rows = cells[missing[cells]]
    if len(rows):
        raise InputError(
            f"Cannot adjust for {name!r}: it is missing or infinite in {len(rows):,} cells "
            f"({some_of(dataset.cells[rows], 3)}). Fill those in or drop the cells."
        )
