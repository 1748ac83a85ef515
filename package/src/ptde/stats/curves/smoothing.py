"""Penalised negative binomial smoothing of binned counts, for a pack of genes.

The curve is a value for each bin. Its penalty is that of a cubic smoothing spline, with a weight
that is chosen for each gene by marginal likelihood and eased where the gene bends sharply.
"""

from typing import NamedTuple

from ptde._compiled.jit import Floats, shared
from ptde._compiled.packs import Pack, Rows, exp, least, log, most, new_rows, pack_of, where

_TENSION = 15.0  # the penalty on slope against that on curvature; it shrinks weak trends
# Logarithms of the penalty's weight: before one is chosen, and the two between which its prior
# is level. Looser curves need evidence, or a few counts would make a spike. Stiffer ones would
# have bands too narrow to cover a weak trend.
_PILOT, _LOOSEST, _STIFFEST = -8.0, -7.0, -3.0
# Newton steps. The weight is chosen at one, and at a later one eased at bends and chosen again.
_STEPS, _CHOOSING_STEP, _ADAPTING_STEP = 7, 2, 4
_EVENNESS = 0.2  # a straight stretch is at most one over this times as stiff as a typical one
_BLUR = 0.5  # the share of a bend that is felt one bin further
_LONGEST_STEP = 2.0  # upwards, in the logarithm, where Newton's method overshoots


class Bins(NamedTuple):
    """A bin's count has a mean of `expected * exp(curve)`, and a variance of
    `mean + spread * mean**2`. If `is_signed`, they are `expected * curve` and `expected`."""

    counts: Rows
    expected: Rows
    spread: Rows
    is_signed: Pack


class Bands(NamedTuple):
    """A symmetric matrix, or a triangular factor, by its diagonal and the two below it."""

    main: Rows
    first: Rows  # first[b] is in column b
    second: Rows


@shared
def smooth(bins: Bins, steps: Floats, curve: Rows, variance: Rows) -> Pack:
    """Improve `curve` from a rough start, and fill `variance` with its posterior variance.

    Returns the effective degrees of freedom.
    """
    n = len(steps) + 1
    penalty = Bands(new_rows(), new_rows(), new_rows())
    factor = Bands(new_rows(), new_rows(), new_rows())
    weights, targets, solved, stiffness = new_rows(), new_rows(), new_rows(), new_rows()
    for b in range(n):
        stiffness[b] = 1.0
    log_weight = pack_of(_PILOT)
    for step in range(_STEPS):
        if step == _ADAPTING_STEP:
            _ease_at_bends(curve, steps, stiffness)
        if step == 0 or step == _ADAPTING_STEP:
            _fill_penalty(steps, stiffness, penalty)
        _linearise(bins, curve, n, weights, targets)
        if step in (_CHOOSING_STEP, _ADAPTING_STEP):
            # The mean of the logarithm of the weight, over a wide and then a narrow grid.
            centre = pack_of(_LOOSEST) if step == _CHOOSING_STEP else log_weight
            reach, spacing = (4, 2.0) if step == _CHOOSING_STEP else (2, 1.0)
            best, total, moment = pack_of(-1e300), pack_of(0.0), pack_of(0.0)
            for k in range(-reach, reach + 1):
                trial = centre + spacing * k
                evidence = _factorise(penalty, trial, weights, targets, n, factor, solved)
                evidence += 0.5 * least(trial - _LOOSEST, 0.0) - 2.0 * most(trial - _STIFFEST, 0.0)
                top = most(best, evidence)
                kept, share = exp(best - top), exp(evidence - top)
                best, total, moment = top, total * kept + share, moment * kept + share * trial
            log_weight = moment / total
        _factorise(penalty, log_weight, weights, targets, n, factor, solved)
        after, later = pack_of(0.0), pack_of(0.0)
        for b in range(n - 1, -1, -1):
            after, later = solved[b] - factor.second[b] * later - factor.first[b] * after, after
            curve[b] = where(bins.is_signed, after, least(after, curve[b] + _LONGEST_STEP))
    # The diagonal of the inverse, from the last bin back.
    own = between = next_own = freedom = pack_of(0.0)
    for b in range(n - 1, -1, -1):
        near = factor.first[b] * own + factor.second[b] * between
        far = factor.first[b] * between + factor.second[b] * next_own
        variance[b] = factor.main[b] + factor.first[b] * near + factor.second[b] * far
        own, between, next_own = variance[b], 0.0 - near, own
        freedom += weights[b] * own
    return freedom


@shared
def _linearise(bins: Bins, curve: Rows, n: int, weights: Rows, targets: Rows) -> None:
    """Newton's weights, and the weights times the values that it would fit."""
    for b in range(n):
        mean, count, spread = bins.expected[b] * exp(curve[b]), bins.counts[b], bins.spread[b]
        damping = 1.0 / (1.0 + spread * mean)
        # The larger of the observed and the expected information, which does not overshoot.
        weight = mean * damping * damping * (1.0 + spread * most(count, mean))
        weights[b] = where(bins.is_signed, bins.expected[b], weight)
        targets[b] = where(bins.is_signed, count, weight * curve[b] + (count - mean) * damping)


@shared
def _fill_penalty(steps: Floats, stiffness: Rows, penalty: Bands) -> None:
    n = len(steps) + 1
    for b in range(n):
        penalty.main[b], penalty.first[b], penalty.second[b] = 0.0, 0.0, 0.0
    for b in range(n - 1):
        right = 1.0 / steps[b]
        penalty.main[b] += _TENSION * right
        penalty.main[b + 1] += _TENSION * right
        penalty.first[b] = -_TENSION * right
        if b > 0:
            left, weight = 1.0 / steps[b - 1], stiffness[b] * (2.0 / (steps[b - 1] + steps[b]))
            middle = -left - right
            penalty.main[b - 1] += weight * (left * left)
            penalty.main[b] += weight * (middle * middle)
            penalty.main[b + 1] += weight * (right * right)
            penalty.first[b - 1] += weight * (left * middle)
            penalty.first[b] += weight * (middle * right)
            penalty.second[b - 1] = weight * (left * right)


@shared
def _ease_at_bends(curve: Rows, steps: Floats, stiffness: Rows) -> None:
    """Make the stiffness fall as the squared curvature nearby rises above its mean."""
    n, ahead, total = len(steps) + 1, pack_of(0.0), pack_of(1e-100)
    bends = new_rows()
    for b in range(1, n - 1):
        turn = (curve[b + 1] - curve[b]) * (1.0 / steps[b])
        turn = turn - (curve[b] - curve[b - 1]) * (1.0 / steps[b - 1])
        bends[b] = turn * turn * (2.0 / (steps[b - 1] + steps[b])) ** 2
        stiffness[b] = ahead = bends[b] + _BLUR * ahead
    behind = pack_of(0.0)
    for b in range(n - 2, 0, -1):
        stiffness[b] += _BLUR * behind
        behind, total = bends[b] + _BLUR * behind, total + stiffness[b]
    scale = (1.0 - _EVENNESS) * (n - 2) / total
    for b in range(1, n - 1):
        stiffness[b] = 1.0 / (_EVENNESS + scale * stiffness[b])


@shared
def _factorise(
    penalty: Bands,
    log_weight: Pack,
    weights: Rows,
    targets: Rows,
    n: int,
    factor: Bands,
    solved: Rows,
) -> Pack:
    """Write weights + penalty as L D L', with one over D in `factor.main`, and solve L D for the
    targets. Returns the log marginal likelihood, but for a term that the weight does not move.
    """
    weight, per_weight = exp(log_weight), exp(0.0 - log_weight)
    fit, determinant, log_determinant = pack_of(0.0), pack_of(1.0), pack_of(0.0)
    # What the rows so far take from the next two pivots, from their link, and from two targets.
    pivot_1, pivot_2, link, target_1, target_2 = fit, fit, fit, fit, fit
    for b in range(n):
        pivot = weights[b] + weight * penalty.main[b] - pivot_1
        first, second = weight * penalty.first[b] - link, weight * penalty.second[b]
        inverse, target = 1.0 / pivot, targets[b] - target_1
        factor.main[b], factor.first[b], factor.second[b] = (
            inverse,
            first * inverse,
            second * inverse,
        )
        solved[b] = scaled = target * inverse
        pivot_1, pivot_2 = pivot_2 + first * first * inverse, second * second * inverse
        target_1, target_2 = target_2 + first * scaled, second * scaled
        link, fit = first * second * inverse, fit + target * scaled
        determinant = determinant * (pivot * per_weight)
        if b & 7 == 7:  # before the product can overflow
            determinant, log_determinant = pack_of(1.0), log_determinant + log(determinant)
    return 0.5 * (fit - log_determinant - log(determinant) - log_weight)
