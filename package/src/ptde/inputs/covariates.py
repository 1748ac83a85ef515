"""Resolve what the user wants adjusted for into categorical and continuous covariates."""

import math

import numpy as np
import pandas as pd

from ptde.errors import InputError, Wording
from ptde.inputs.dataset import Dataset, cell_values, named_columns
from ptde.inputs.types import PerCellColumns
from ptde.inputs.variables import Variable, as_variable

_SMALLEST_GROUP = 3  # cells; numbers that mostly occur less often label nothing


def find_covariates(
    dataset: Dataset, covariates: PerCellColumns | None, cells: np.ndarray
) -> list[Variable]:
    """`cells` are those that some lineage uses; the others may lack a value."""
    columns = [] if covariates is None else named_columns(dataset, covariates, "covariate")[0]
    found = []
    for name, column in columns:
        values = cell_values(dataset, column, "covariate").infer_objects()
        is_amount = values.dtype.kind in "iuf" and _is_amount(values.iloc[cells], name)
        found.append(as_variable(dataset, values, name, cells, as_labels=not is_amount))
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
