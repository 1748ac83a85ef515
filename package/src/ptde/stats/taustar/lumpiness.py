"""A correction of the tail for when pseudotime and the gene both have a few large ties (lumps).

With most cells at one time and a sparse gene, t* depends on one small count: the cells off that
time in which the gene is detected. That count is skewed and discrete, but the limit takes it to be
normal. These functions find the normal scores that have the same tail probabilities.
"""

import math
from typing import NamedTuple

from ptde._compiled.jit import Floats, inner

# Both were fitted to permutations.
_STEP_FADING = 10.0  # how fast the continuity correction fades as other levels add variance
_JUMP_PER_KURTOSIS = 2.5  # the squared step of lumps at both ends, for each unit of kurtosis


class Lumps(NamedTuple):
    """The shape of a variable's mid-ranks, which stand in for its leading eigenfunction."""

    skewness: float
    excess_kurtosis: float
    step: float  # the standardised distance between the two sides of its best split
    explained: float  # the share of variance that this split explains


@inner
def lumps(sizes: Floats) -> Lumps:
    n = 0.0
    for a in range(len(sizes)):
        n += sizes[a]
    under, first, second, third, fourth, best, step = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    for a in range(len(sizes)):
        if a > 0 and first * first / (under * (1.0 - under)) > best:
            best = first * first / (under * (1.0 - under))
            step = 1.0 / math.sqrt(under * (1.0 - under))
        share = sizes[a] / n
        rank = under + 0.5 * share - 0.5
        first += share * rank
        second += share * rank**2
        third += share * rank**3
        fourth += share * rank**4
        under += share
    return Lumps(
        third / (second * math.sqrt(second)), fourth / second**2 - 3.0, step, best / second
    )


@inner
def _normal_score(score: float, skewness: float, jump: float) -> float:
    """By the saddlepoint, for a difference of two Poisson counts with steps of `jump`."""
    if jump * score < 1e-4:
        return score
    up = 0.5 * (1.0 + skewness / jump) / jump**2
    down = 1.0 / jump**2 - up
    count = score / jump + up - down
    root = math.sqrt(count * count + 4.0 * max(up * down, 0.0))
    if up * jump**2 < 1e-9 and count >= 0:
        return math.inf  # the count would have to be negative
    tilt = (count + root) / (2.0 * up) if count > 0 else 2.0 * down / (root - count)
    deviance = 2.0 * (count * math.log(tilt) - root + up + down)
    return max(math.sqrt(max(deviance, 0.0)) + skewness / 6.0, 0.0)


@inner
def normal_scores(score: float, x: Lumps, y: Lumps, n: float) -> tuple[float, float]:
    """The normal scores that are as rare as a score above, and one below, of the given size."""
    # Half a step of continuity correction, which fades as other levels blur the steps.
    step = x.step * y.step / math.sqrt(n)
    blur = (1.0 - x.explained * y.explained) / step**2
    score = max(score - 0.5 * step * math.exp(-_STEP_FADING * blur), 0.0)
    skewness = x.skewness * y.skewness / math.sqrt(n)
    kurtosis = (x.excess_kurtosis * y.excess_kurtosis - 6.0) / n
    # Kurtosis beyond what the skewness explains means large ties at both ends. The score is then a
    # difference of two counts, whose steps are larger than its skewness suggests.
    jump = math.sqrt(
        skewness * skewness + _JUMP_PER_KURTOSIS * max(kurtosis - skewness * skewness, 0.0)
    )
    return _normal_score(score, skewness, jump), _normal_score(score, -skewness, jump)
