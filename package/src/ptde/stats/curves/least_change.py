"""Test against a least change worth reporting, as limma's `treat` does."""

import math

import numpy as np

from ptde._compiled.jit import Floats
from ptde.errors import InputError, argument
from ptde.stats.curves.genes import CurveOutputs
from ptde.stats.curves.summaries import BAND_ERRORS


def log_pvalue_beyond(
    log_pvalue: Floats,
    differences: Floats,
    errors: Floats,
    min_fold_change: float,
    n_looks: Floats | float,
    freedom: Floats | float = math.inf,
) -> Floats:
    """Against the null hypothesis that no true difference exceeds `min_fold_change`.

    `log_pvalue` is that of any change, below which the result never falls. `differences` and
    their standard `errors` are candidates x genes, in natural logarithms. `n_looks` is how many
    independent candidates the best was chosen from, and `freedom` that of the errors.
    """
    if min_fold_change == 1:
        return log_pvalue
    from scipy import stats  # slow to import

    excess = np.fmax.reduce((np.abs(differences) - math.log(min_fold_change)) / errors, axis=0)
    return np.maximum(log_pvalue, np.minimum(stats.t.logsf(excess, freedom) + np.log(n_looks), 0))


def log_pvalue_of_range(log_pvalue: Floats, curves: CurveOutputs, min_fold_change: float) -> Floats:
    """The same for a curve's highest value over its lowest."""
    if min_fold_change == 1:
        return log_pvalue
    if curves.is_signed.any():
        raise InputError(
            argument("min_fold_change"),
            " is a ratio, which negative values do not have. Test the counts.",
        )
    logs, errors = np.log(np.maximum(curves.expression, 1e-300, dtype=float)), curves.error
    genes = np.arange(len(logs))
    top = genes, (logs - BAND_ERRORS * errors).argmax(axis=1)
    bottom = genes, (logs + BAND_ERRORS * errors).argmin(axis=1)
    # The two are taken as independent. Smoothing correlates them, which only lowers the error.
    difference, error = logs[top] - logs[bottom], np.hypot(errors[top], errors[bottom])
    # A step has the most pairs at the limit: half of the curve's free values against the rest,
    # in either direction.
    n_looks = np.maximum(curves.freedom**2 / 2, 1.0)
    return log_pvalue_beyond(log_pvalue, difference[None], error[None], min_fold_change, n_looks)
