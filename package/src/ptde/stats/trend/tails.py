"""The trend test's p-values, from three moments of each score under permutation.

A rare or heavy-tailed gene's scores hang on a few cells, so they are far from normal.
"""

import math
from typing import NamedTuple

from ptde._compiled.jit import Floats, inner, shared

# Where single cells bring most of the variance, the law is a few steps and not a gamma's slope.
# Widening it by this share of theirs is what permutations of rare genes over uneven times fit.
_LUMP_WIDENING = 0.3
_NORMAL_SKEWNESS = 1e-3  # below this, a gamma law is a normal one


class Lumpiness(NamedTuple):
    """Sums of powers of a gene's residuals, scaled so that their squares sum to one."""

    third: float
    fourth: float
    sixth: float


@inner
def _log_upper_gamma(shape: float, x: float) -> float:
    """The logarithm of the regularised upper incomplete gamma function, at any depth."""
    if x <= 0.0:
        return 0.0
    if shape > 30.0:  # Barndorff-Nielsen's r*, as the loops below grow with the shape's root
        score = (x - shape) / math.sqrt(shape)
        root = math.sqrt(max(2.0 * (x - shape - shape * math.log(x / shape)), 0.0))
        if root < 1e-3:
            return _log_upper_normal(score + 1.0 / (3.0 * math.sqrt(shape)))
        root = math.copysign(root, score)
        return _log_upper_normal(root + math.log(score / root) / root)
    front = shape * math.log(x) - x - math.lgamma(shape)
    if x < shape + 2.0:
        term = total = 1.0 / shape
        while term > 1e-9 * total:
            shape += 1.0
            term *= x / shape
            total += term
        return math.log1p(-min(math.exp(front) * total, 1.0 - 1e-12))
    # The continued fraction, by its convergents, which need no division.
    lower, upper, last_lower, last_upper = x + 1.0 - shape, 1.0, 1.0, 0.0
    for k in range(1, 17):
        a, b = k * (shape - k), x + 2.0 * k + 1.0 - shape
        lower, last_lower = b * lower + a * last_lower, lower
        upper, last_upper = b * upper + a * last_upper, upper
    return front + math.log(upper / lower)


@inner
def _log_upper_normal(score: float) -> float:
    if score < 30.0:
        return math.log(0.5 * math.erfc(score * math.sqrt(0.5)))
    return -0.5 * score * score - math.log(score * math.sqrt(2.0 * math.pi))


@shared
def _log_gamma_tail(score: float, skewness: float) -> float:
    """log P(X > score), for a standardised gamma variable X of the given skewness."""
    root = 2.0 / max(skewness, _NORMAL_SKEWNESS)
    return _log_upper_gamma(root * root, root * (root + score))


@inner
def log_poisson_tail(score: float, skewness: float) -> float:
    """The same for a Poisson variable and a positive score, by the saddlepoint."""
    excess = score * skewness  # over the mean, as a share of it
    if excess < _NORMAL_SKEWNESS:
        return _log_upper_normal(score)
    tilt = math.log1p(excess)
    root = math.sqrt(2.0 * ((1.0 + excess) * tilt - excess)) / skewness
    return _log_upper_normal(
        root + math.log(math.sqrt(1.0 + excess) * tilt / (skewness * root)) / root
    )


@inner
def log_tail_of_squares(
    value: float, n_terms: float, freedom: float, gene: Lumpiness, time: Floats
) -> float:
    """For a sum of squared scores. `time` holds the basis's `_kernel_moments`."""
    pairs, cubes = 1.0 - gene.fourth, gene.third * gene.third - gene.sixth
    triples = 1.0 - 3.0 * gene.fourth + 2.0 * gene.sixth
    # Terms use up the freedom of a few cells, which narrows the law as it does a beta's.
    spare = max(1.0 - (n_terms - 1.0) / freedom, 0.1)
    own = gene.fourth * time[0]  # the variance that single cells bring
    variance = (2.0 * n_terms * pairs + own) * spare
    third = (
        8.0 * n_terms * triples * max(2.0 * spare - 1.0, 0.0)
        + 12.0 * (gene.fourth - gene.sixth) * time[0]
        + gene.sixth * time[1]
        + cubes * (4.0 * time[2] + 6.0 * time[3])
    ) * spare
    deviation = math.sqrt(max(variance, 1e-12))
    widening = 1.0 + _LUMP_WIDENING * own * spare / deviation**2
    return _log_gamma_tail((value - n_terms) / (deviation * widening), third / deviation**3)
