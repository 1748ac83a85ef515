"""The default test: the trend test, and t* on thinned counts, joined into one p-value."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats
from ptde.matrix.blocks import Block
from ptde.stats.combine import Combination, correlated_null
from ptde.stats.status import OK
from ptde.stats.taustar import TauStar
from ptde.stats.thinning import Thinning
from ptde.stats.trend import TrendTest

# Only in an overdispersed gene can t* find what a test of the mean misses. So its weight rises with
# the share of the gene's variance that is beyond the Poisson's, which does not depend on time.
_EXCESS_NOISE, _TAU_STAR_SHARES = (0.12, 0.42), (0.05, 0.85)
_SHARE_STEPS = 4  # between those, as each weight has a null law of its own
_CORRELATION = 0.8  # of normal scores that are small together as often as the two p-values are
_TAU_STAR_CAP = 0.03  # thinning and strata bend its law, which the tail feels least


class TestOutputs(NamedTuple):
    """The numbers are NaN unless the status is OK, and where a test took no part."""

    status: np.ndarray
    n_detected: np.ndarray
    log_pvalue: Floats
    log_pvalue_uncorrected: Floats  # for leak and overfit
    trend_log_pvalue: Floats
    tau_star_log_pvalue: Floats
    tau_star: Floats
    effect: Floats


def tau_star_alone(tau_star: TauStar, block: Block) -> TestOutputs:
    """The paper's test, on the values as they are."""
    status, n_detected, statistic, log_pvalue, effect = tau_star(block)
    absent = np.full(len(status), np.nan)
    return TestOutputs(
        status, n_detected, log_pvalue, log_pvalue, absent, log_pvalue, statistic, effect
    )


def joint_test(
    trend: TrendTest, thinning: Thinning | None, tau_star: TauStar, inflation: Floats, block: Block
) -> TestOutputs:
    """Without a thinning that evens out depth, t* would not be valid, and is left out.

    `inflation` is the factor by which overfit raises each gene's t*, and so its log p-value.
    """
    status, of_trend, uncorrected = trend(block)
    numbers = np.full((3, len(status)), np.nan)
    joined = of_trend
    if thinning is not None:
        ranked = tau_star(thinning(block))
        numbers[:] = np.where(
            status == OK, (ranked.log_pvalue, ranked.tau_star, ranked.effect), np.nan
        )
        excess_noise = trend.excess_noise[block.genes]
        uncorrected = _join(uncorrected, numbers[0], excess_noise)
        numbers[0] /= inflation[block.genes]
        joined = _join(of_trend, numbers[0], excess_noise)
    return TestOutputs(status, block.ends - block.starts, joined, uncorrected, of_trend, *numbers)


def _join(of_trend: Floats, of_tau_star: Floats, excess_noise: Floats) -> Floats:
    steps = np.rint(np.interp(excess_noise, _EXCESS_NOISE, (0, _SHARE_STEPS)))
    joined = np.empty(len(steps))
    for step, share in enumerate(np.linspace(*_TAU_STAR_SHARES, _SHARE_STEPS + 1)):
        genes = np.flatnonzero(steps == step)
        joined[genes] = _combination(share, _TAU_STAR_CAP)([of_trend[genes], of_tau_star[genes]])
    return joined


@cache
def _combination(share: float, cap: float) -> Combination:
    return Combination(correlated_null(2, _CORRELATION), (1.0 - share, share), (1.0, cap))
