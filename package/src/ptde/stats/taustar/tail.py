"""The upper tail of a weighted sum of chi-squares, with relative accuracy at any depth."""

import math

import numpy as np

from ptde._compiled.jit import Floats, inner, nonallocating
from ptde._compiled.packs import WIDTH, exp, lane, most, pack_of, rows_of, sin, sqrt, where

_STEP = 0.19  # of the trapezoid rule; the relative error is then under 1e-5
_BEND = 0.4  # the contour's slope away from vertical; past 1 the normal term would diverge
_MOST_PACKS = 32  # of points on the contour
_COSH, _SINH = (f(_STEP * np.arange(_MOST_PACKS * WIDTH)) for f in (np.cosh, np.sinh))


@inner
def _saddlepoint(weights: Floats, variance: float, excess: float) -> tuple[float, float]:
    """Where the integrand is least on the real line, and the scale of its peak there."""
    pole = 0.5 / weights[0]
    low, high = 0.0, pole
    s = pole * max(0.4, 1.0 - weights[0] / excess) if excess > 0 else 0.4 * pole
    for _ in range(100):
        slope, curvature = variance * s - excess - 1.0 / s, variance + 1.0 / (s * s)
        for k in range(len(weights)):
            term = weights[k] / (1.0 - 2.0 * weights[k] * s)
            slope += term
            curvature += 2.0 * term * term
        if slope * slope < 0.01 * curvature:  # any point is valid, and a near one is as good
            break
        low, high = (low, s) if slope > 0 else (s, high)
        s -= slope / curvature
        if not low < s < high:
            s = 0.5 * (low + high)
    return s, 0.7 / math.sqrt(curvature)  # no singularity is nearer than this


@nonallocating
def log_tail(weights: Floats, variance: float, value: float) -> float:
    """log P(Q > value), for Q = sum of weights * (Z^2 - 1), plus a normal of the given variance.

    The weights are positive, with the largest first. This inverts the Laplace transform along
    a hyperbola through the saddlepoint, so no two large terms cancel.
    """
    excess = value
    for k in range(len(weights)):
        excess += weights[k]
    if excess <= 0 and excess * excess >= 64.0 * variance:
        return 0.0
    saddle, width = _saddlepoint(weights, variance, excess)
    bend = _BEND if excess > 0 else -_BEND
    if excess > 0 and value < -2.0 * weights[0]:
        bend *= 0.5  # far to the left, the integrand grows along the bend before it decays
    at_saddle = 1.0
    for k in range(len(weights)):
        at_saddle *= 1.0 - 2.0 * weights[k] * saddle
    terms = pack_of(0.0)
    for pack in range(_MOST_PACKS):
        cosh, sinh = rows_of(_COSH)[pack], rows_of(_SINH)[pack]
        x, y = width * bend * (cosh - 1.0), width * sinh  # the offset from the saddle
        s = saddle + x
        # The product of (1 - 2 w s) over the saddle's, and the sign that keeps its root continuous.
        real, imag, sign = pack_of(1.0 / at_saddle), pack_of(0.0), pack_of(1.0)
        for k in range(len(weights)):
            rate = -2.0 * weights[k]
            a, b = 1.0 + rate * s, rate * y
            real, imag, was_below = real * a - imag * b, real * b + imag * a, imag < 0.0
            # Each factor turns the product clockwise by under half a turn.
            sign = where(was_below, where(imag < 0.0, sign, 0.0 - sign), sign)
        modulus = sqrt(real * real + imag * imag)
        larger = sign * sqrt(0.5 * (modulus + most(real, 0.0 - real)))
        larger = where(real < 0.0, where(imag < 0.0, 0.0 - larger, larger), larger)
        smaller = 0.5 * imag / larger
        real, imag = where(real < 0.0, smaller, larger), where(real < 0.0, larger, smaller)
        # That root times s is the divisor. Its conjugate times the direction of travel follows.
        real, imag = real * s - imag * y, real * y + imag * s
        dx, dy = bend * y, width * cosh
        real, imag = dx * real + dy * imag, dy * real - dx * imag
        size = exp(x * (variance * (saddle + 0.5 * x) - excess) - 0.5 * variance * y * y)
        size *= saddle / (modulus * (s * s + y * y))
        angle = y * (variance * s - excess)
        terms += size * (imag * sin(angle + 0.5 * math.pi) + real * sin(angle))
        if lane(size * size * (real * real + imag * imag), WIDTH - 1) < 1e-12 * width * width:
            integral = -0.5 * width  # the point on the real line counts half
            for point in range(WIDTH):
                integral += lane(terms, point)
            share = integral * _STEP / (math.pi * saddle * math.sqrt(at_saddle))
            return min(0.0, saddle * (0.5 * variance * saddle - excess) + math.log(share))
    raise ArithmeticError("The tail integral did not converge.")
