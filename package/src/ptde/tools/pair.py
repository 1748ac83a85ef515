"""The statistic and its test for two vectors."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ptde._compiled.workers import Workers
from ptde.design.order import in_time_order
from ptde.engine import Request, measure
from ptde.errors import InputError
from ptde.inputs.lineages import FEWEST_CELLS, varies
from ptde.matrix.slab import Decoding
from ptde.matrix.sources import open_matrix
from ptde.stats.taustar import TauStar, TauStarOutputs


class TauStarResult(NamedTuple):
    statistic: float
    pvalue: float
    log10_pvalue: float  # stays accurate where `pvalue` underflows to zero


def tau_star(x: ArrayLike, y: ArrayLike) -> float:
    """The Bergsma-Dassios sign covariance t*: the exact U-statistic, with ties in either vector.

    Its mean is 0 under independence and positive otherwise; it lies between -1/3 and 2/3.

    Parameters
    ----------
    x, y
        Finite numbers, at least four of each.

    Examples
    --------
    >>> tau_star([1, 2, 3, 4], [1, 2, 3, 4])
    0.6666666666666666
    """
    x, y = _as_ranks(x, y, fewest=4)
    return float(_measure(x, y).tau_star[0]) if varies(x) and varies(y) else 0.0


def tau_star_test(x: ArrayLike, y: ArrayLike) -> TauStarResult:
    """Test that two vectors are independent, against any kind of dependence.

    Parameters
    ----------
    x, y
        Finite numbers, at least ten of each. Either may have ties.

    Returns
    -------
    A named tuple of `statistic`, `pvalue` and `log10_pvalue`.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 50)
    >>> tau_star_test(x, x**2).pvalue < 0.001
    True
    """
    x, y = _as_ranks(x, y, fewest=FEWEST_CELLS)
    if not (varies(x) and varies(y)):
        return TauStarResult(0.0, 1.0, 0.0)  # t* is zero in every permutation
    result = _measure(x, y)
    log_pvalue = float(result.log_pvalue[0])
    return TauStarResult(float(result.tau_star[0]), math.exp(log_pvalue), log_pvalue / math.log(10))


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


def _measure(x: np.ndarray, y: np.ndarray) -> TauStarOutputs:
    order, workers = in_time_order(np.arange(len(x)), x.astype(np.float64)), Workers()
    request = partial(Request, order, {"tau_star": TauStar(order)})
    with open_matrix(y[:, None], workers) as (matrix, found):
        decoding = Decoding(drop_zeros=True)
        [(_, outputs)] = measure(matrix, found, decoding, np.arange(1), [request], workers)
    return outputs["tau_star"]
