"""Resolve what the user wants adjusted for into categorical and continuous covariates."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ptde.errors import InputError, some_of
from ptde.inputs.dataset import Dataset, as_numbers, cell_values, named_columns

_RECURRING = 5  # cells


@dataclass(frozen=True)
class Covariate:
    name: str
    values: np.ndarray  # for every cell: codes if categorical, else numbers
    is_categorical: bool


def find_covariates(dataset: Dataset, covariates: Any, cells: np.ndarray) -> list[Covariate]:
    """`cells` are those that some lineage uses; the others may lack a value."""
    found = []
    for name, column in (
        [] if covariates is None else named_columns(dataset, covariates, "covariate")[0]
    ):
        values = cell_values(dataset, column, "covariate").infer_objects()
        # Numbers that may be batches are conditioned on exactly, which is safe for amounts too.
        if values.dtype.kind in "iuf" and not _is_labels(values.iloc[cells]):
            found.append(continuous(dataset, values, name, cells))
        else:
            codes = pd.factorize(values)[0]
            _refuse_missing(dataset, codes < 0, name, cells)
            found.append(Covariate(name, codes, True))
    return found


def _is_labels(values: pd.Series) -> bool:
    """Few values, or whole numbers that nearly all recur. A count of genes has rare extremes."""
    if np.isinf(values).any():
        return False
    repeats = values.value_counts()
    if len(repeats) <= math.sqrt(len(values)):
        return True
    return bool((repeats.index % 1 == 0).all() and (repeats >= _RECURRING).mean() >= 0.9)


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
