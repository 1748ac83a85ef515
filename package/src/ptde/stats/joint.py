"""The default test: the trend test, and t* on thinned counts, joined into one p-value."""

from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats
from ptde.matrix.blocks import Block
from ptde.stats.combine import cauchy
from ptde.stats.status import OK
from ptde.stats.taustar import TauStar
from ptde.stats.thinning import Thinning
from ptde.stats.trend import TrendTest

# Only in an overdispersed gene can t* find what a test of the mean misses. So its weight rises with
# the share of the gene's variance that is beyond the Poisson's, which does not depend on time.
_EXCESS_NOISE, _TAU_STAR_SHARES = (0.12, 0.42), (0.05, 0.85)


class TestOutputs(NamedTuple):
    """The numbers are NaN unless the status is OK, and where a test took no part."""

    status: np.ndarray
    n_detected: np.ndarray
    log_pvalue: Floats
    trend_log_pvalue: Floats
    tau_star_log_pvalue: Floats
    tau_star: Floats
    effect: Floats


def tau_star_alone(tau_star: TauStar, block: Block) -> TestOutputs:
    """The paper's test, on the values as they are."""
    status, n_detected, statistic, log_pvalue, effect = tau_star(block)
    absent = np.full(len(status), np.nan)
    return TestOutputs(status, n_detected, log_pvalue, absent, log_pvalue, statistic, effect)


def joint_test(
    trend: TrendTest, thinning: Thinning | None, tau_star: TauStar, block: Block
) -> TestOutputs:
    """Without a thinning that evens out depth, t* would not be valid, and is left out."""
    status, of_trend = trend(block)
    numbers = np.full((3, len(status)), np.nan)
    if thinning is not None:
        ranked = tau_star(thinning(block))
        numbers[:] = np.where(
            status == OK, (ranked.log_pvalue, ranked.tau_star, ranked.effect), np.nan
        )
    share = np.interp(trend.excess_noise[block.genes], _EXCESS_NOISE, _TAU_STAR_SHARES)
    joined = cauchy([of_trend, numbers[0]], np.array([1.0 - share, share]))
    return TestOutputs(status, block.ends - block.starts, joined, of_trend, *numbers)
