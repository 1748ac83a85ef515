"""The upper tail of a weighted sum of chi-squares, with relative accuracy at any depth."""

import math

import numpy as np

from ptde._compiled.jit import Floats, inner, routine

_STEP = 0.19  # of the trapezoid rule; the relative error is then under 1e-5
_BEND = 0.4  # the contour's slope away from vertical; past 1 the normal term would diverge
_BATCH = 16  # contour points that are evaluated together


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


@inner
def _square_root(real: float, imag: float) -> complex:
    """The principal one, without the special cases that make cmath's slow."""
    larger = math.sqrt(0.5 * (math.sqrt(real * real + imag * imag) + abs(real)))
    smaller = 0.5 * imag / larger
    if real >= 0:
        return complex(larger, smaller)
    return complex(abs(smaller), larger if imag >= 0 else -larger)


@routine
def log_tail(weights: Floats, variance: float, value: float) -> float:
    """log P(Q > value), for Q = sum of weights * (Z^2 - 1), plus a normal of the given variance.

    The weights are positive, with the largest first. This inverts the Laplace transform along
    a hyperbola through the saddlepoint, so no two large terms cancel.
    """
    excess = value + weights.sum()
    if excess <= 0 and excess * excess >= 64.0 * variance:
        return 0.0
    saddle, width = _saddlepoint(weights, variance, excess)
    bend = _BEND if excess > 0 else -_BEND
    if excess > 0 and value < -2.0 * weights[0]:
        bend *= 0.5  # far to the left, the integrand grows along the bend before it decays
    # Rows: the offset from the saddle, the direction of travel, and the product of
    # (1 - 2 w s) relative to the saddle's, with the sign that keeps its square root continuous.
    x, y, dx, dy, real, imag, sign = np.empty((7, _BATCH))
    growth, growth_step = 1.0, math.exp(_STEP)
    integral = -0.5 * width  # the point on the real line counts half
    for _ in range(16):
        for j in range(_BATCH):
            cosh, sinh = 0.5 * (growth + 1.0 / growth), 0.5 * (growth - 1.0 / growth)
            x[j], y[j] = width * bend * (cosh - 1.0), width * sinh
            dx[j], dy[j] = width * bend * sinh, width * cosh
            real[j], imag[j], sign[j] = 1.0, 0.0, 1.0
            growth *= growth_step
        at_saddle = 1.0
        for k in range(len(weights)):
            gap = 1.0 - 2.0 * weights[k] * saddle
            at_saddle *= gap
            rate = 2.0 * weights[k] / gap
            for j in range(len(x)):
                a, b = 1.0 - rate * x[j], -rate * y[j]
                new_imag = real[j] * b + imag[j] * a
                # Each factor turns the product clockwise by under half a turn.
                sign[j] = -sign[j] if (imag[j] < 0) & (new_imag >= 0) else sign[j]
                real[j], imag[j] = real[j] * a - imag[j] * b, new_imag
        for j in range(_BATCH):
            offset = complex(x[j], y[j])
            exponent = offset * (variance * (saddle + 0.5 * offset) - excess)
            divisor = sign[j] * _square_root(real[j], imag[j]) * (saddle + offset)
            size = math.exp(exponent.real) * saddle / (divisor.real**2 + divisor.imag**2)
            turn = complex(size * math.cos(exponent.imag), size * math.sin(exponent.imag))
            term = turn * complex(dx[j], dy[j]) * divisor.conjugate()
            integral += term.imag
            if abs(term.real) + abs(term.imag) < 1e-6 * width:
                height = saddle * (0.5 * variance * saddle - excess) - 0.5 * math.log(at_saddle)
                return min(0.0, height + math.log(integral * _STEP / (math.pi * saddle)))
    raise ArithmeticError("The tail integral did not converge.")
