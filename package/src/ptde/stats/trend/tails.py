"""The trend test's p-values, from three moments of each score under permutation.

A rare or heavy-tailed gene's scores hang on a few cells, so they are far from normal.
"""

import math
from typing import NamedTuple

from ptde._compiled.jit import Floats, inner, nonallocating
from ptde._compiled.packs import (
    WIDTH,
    Pack,
    exp,
    lane,
    least,
    log,
    most,
    pack_of,
    sqrt,
    where,
    with_lane,
)

_NORMAL_SKEWNESS = 1e-3  # below this, a gamma law is a normal one
_LARGE_SHAPE = 30.0  # the terms that a gamma's tail needs grow with the root of its shape


class ResidualMoments(NamedTuple):
    """Rk = sum(r^k) / sum(r^2)^(k/2) over a gene's residuals r, for one gene or a SIMD vector."""

    third: Pack
    fourth: Pack
    sixth: Pack


@inner
def _log_upper_gamma(shape: Pack, x: Pack) -> Pack:
    """The logarithm of the regularised upper incomplete gamma function, at any depth."""
    # Stirling's series gives the gamma function, at a shape that is large enough for it.
    raised, rising = shape, pack_of(1.0)
    for _ in range(8):
        raised, rising = raised + 1.0, rising * raised
    square = 1.0 / (raised * raised)
    stirling = (
        1 / 12 - square * (1 / 360 - square * (1 / 1260 - square * (1 / 1680)))
    ) / raised - raised
    front = shape * log(x / raised) - 7.5 * log(raised) - x - stirling
    front += log(rising * (1.0 / math.sqrt(math.tau)))
    # A series serves on the left, and a continued fraction on the right. Neither divides.
    series, divisor = pack_of(1.0), pack_of(1.0)
    for k in range(48, 0, -1):
        divisor *= shape + k
        series = divisor + x * series
    lower, upper, last_lower, last_upper = x + 1.0 - shape, pack_of(1.0), pack_of(1.0), pack_of(0.0)
    for k in range(1, 17):
        a, b = k * (shape - k), x + (2 * k + 1) - shape
        lower, last_lower = b * lower + a * last_lower, lower
        upper, last_upper = b * upper + a * last_upper, upper
    is_left, left = x < shape + 2.0, most(1.0 - exp(front) * series / (divisor * shape), 1e-12)
    tail = where(is_left, 0.0, front) + log(where(is_left, left, upper / lower))
    return where(x > 0.0, tail, 0.0)


@nonallocating
def _log_upper_normal(score: float) -> float:
    if score < 30.0:
        return math.log(0.5 * math.erfc(score * math.sqrt(0.5)))
    return -0.5 * score * score - math.log(score * math.sqrt(2.0 * math.pi))


@inner
def _log_upper_large_gamma(shape: float, x: float) -> float:
    """As `_log_upper_gamma`, by Barndorff-Nielsen's saddlepoint approximation r*."""
    score = (x - shape) / math.sqrt(shape)
    root = math.sqrt(max(2.0 * (x - shape - shape * math.log(x / shape)), 0.0))
    if root < 1e-3:
        return _log_upper_normal(score + 1.0 / (3.0 * math.sqrt(shape)))
    root = math.copysign(root, score)
    return _log_upper_normal(root + math.log(score / root) / root)


@inner
def log_gamma_tail(score: Pack, skewness: Pack) -> Pack:
    """log P(X > score), for a standardised gamma variable X of a positive skewness."""
    root = 2.0 / skewness
    shape, x = root * root, root * (root + score)
    tails = _log_upper_gamma(least(shape, _LARGE_SHAPE), x)
    for own in range(WIDTH):
        if lane(shape, own) > _LARGE_SHAPE and lane(x, own) > 0.0:
            tails = with_lane(tails, own, _log_upper_large_gamma(lane(shape, own), lane(x, own)))
    return tails


@inner
def log_poisson_tail(score: float, skewness: float) -> float:
    """log P(X > score > 0), for a standardised Poisson variable X of that skewness, by r*."""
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
    value: Pack, n_terms: Pack, gene: ResidualMoments, term_moments: Floats
) -> Pack:
    """log P(Q > value), from a gamma law with Q's first three moments under permutation.

    Q sums `n_terms` squared, whitened scores. `term_moments` are A1 to A4, as in tables.py.
    """
    pairs, cubes = 1.0 - gene.fourth, gene.third * gene.third - gene.sixth
    triples = 1.0 - 3.0 * gene.fourth + 2.0 * gene.sixth
    variance = most(2.0 * n_terms * pairs + gene.fourth * term_moments[0], 1e-12)
    third = (
        8.0 * n_terms * triples
        + 12.0 * (gene.fourth - gene.sixth) * term_moments[0]
        + gene.sixth * term_moments[1]
        + cubes * (4.0 * term_moments[2] + 6.0 * term_moments[3])
    )
    deviation = sqrt(variance)
    skewness = most(third / (variance * deviation), _NORMAL_SKEWNESS)
    # That law does not start at zero, as Q does. Below the mean, a power of Q makes the two meet.
    root = 2.0 / skewness
    power = exp(log(most(value / n_terms, 1e-30)) * n_terms / (root * deviation))
    score = where(value < n_terms, root * (power - 1.0), (value - n_terms) / deviation)
    return log_gamma_tail(score, skewness)
