"""The statistic and its test for two vectors."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ptde.core.design import plain_design
from ptde.core.engine import Values, measure
from ptde.core.genes import LOG_PVALUE, TAU_STAR
from ptde.core.slab import Decoding
from ptde.core.sources import open_matrix
from ptde.core.workers import Workers
from ptde.errors import InputError
from ptde.lineages import FEWEST_CELLS, varies


class TauStarResult(NamedTuple):
    statistic: float
    pvalue: float
    log10_pvalue: float  # stays accurate where `pvalue` underflows to zero


def tau_star(x: ArrayLike, y: ArrayLike) -> float:
    """The Bergsma-Dassios sign covariance t*: the exact U-statistic, with ties in either vector.

    Its mean is 0 under independence and positive otherwise; it lies between -1/3 and 2/3.

    >>> tau_star([1, 2, 3, 4], [1, 2, 3, 4])
    0.6666666666666666
    """
    x, y = _as_ranks(x, y, fewest=4)
    return float(_measure(x, y)[TAU_STAR]) if varies(x) and varies(y) else 0.0


def tau_star_test(x: ArrayLike, y: ArrayLike) -> TauStarResult:
    """Test that two vectors are independent, against any kind of dependence."""
    x, y = _as_ranks(x, y, fewest=FEWEST_CELLS)
    if not (varies(x) and varies(y)):
        return TauStarResult(0.0, 1.0, 0.0)  # t* is zero in every permutation
    result = _measure(x, y)
    log_pvalue = float(result[LOG_PVALUE])
    return TauStarResult(float(result[TAU_STAR]), math.exp(log_pvalue), log_pvalue / math.log(10))


def _as_ranks(x: ArrayLike, y: ArrayLike, fewest: int) -> tuple[np.ndarray, np.ndarray]:
    x, y = np.asarray(x), np.asarray(y)
    for name, values in (("x", x), ("y", y)):
        if values.ndim != 1 or values.dtype.kind not in "biuf":
            raise InputError(f"`{name}` must be a vector of numbers.")
        if not np.isfinite(values).all():
            raise InputError(f"`{name}` holds NaN or infinite values.")
    if len(x) != len(y) or len(x) < fewest:
        raise InputError(
            f"`x` and `y` need the same length, of at least {fewest}; "
            f"they have {len(x):,} and {len(y):,}."
        )
    return np.unique(x, return_inverse=True)[1], np.unique(y, return_inverse=True)[1]


def _measure(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    design, workers = partial(plain_design, np.arange(len(x)), x.astype(np.float64)), Workers()
    with open_matrix(y[:, None], workers) as (matrix, found):
        values = Values(Decoding(drop_zeros=True))
        return measure(matrix, found, values, np.arange(1), [design], 1, workers)[0].results[0]
