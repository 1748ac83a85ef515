"""Penalised negative binomial smoothing of binned counts, for a pack of genes.

The curve is a value for each bin. Its penalty is that of a cubic smoothing spline, with a weight
that is chosen for each gene by marginal likelihood and eased where the gene bends sharply.
"""

from typing import NamedTuple

from ptde._compiled.jit import Floats, nonallocating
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
_PIVOTS_PER_LOG = 10  # the product of more could overflow


class Bins(NamedTuple):
    """A bin's count has a mean of `expected * exp(curve)`, and a variance of
    `mean + dispersion * mean**2`. If `is_signed`, they are `expected * curve` and `expected`."""

    counts: Rows
    expected: Rows
    dispersion: Rows
    is_signed: Pack


class Bands(NamedTuple):
    """A symmetric matrix by its diagonal and the two below it."""

    main: Rows
    first: Rows  # first[b] is in column b
    second: Rows


class Factor(NamedTuple):
    """Weights over the penalty's weight, plus the penalty, after Gaussian elimination.

    The second diagonal stays the penalty's.
    """

    per_pivot: Rows
    first: Rows
    targets: Rows


@nonallocating
def smooth(bins: Bins, steps: Floats, curve: Rows, variance: Rows) -> Pack:
    """Improve `curve` from a rough start, and fill `variance` with its posterior variance.

    Returns the effective degrees of freedom.
    """
    n = len(steps) + 1
    penalty = Bands(new_rows(), new_rows(), new_rows())
    factor = Factor(new_rows(), new_rows(), new_rows())
    weights, targets, stiffness = new_rows(), new_rows(), new_rows()
    for b in range(n):
        stiffness[b] = 1.0
    log_weight = pack_of(_PILOT)
    looseness = exp(0.0 - log_weight)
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
                looseness = exp(0.0 - trial)
                _factorise(penalty, looseness, weights, targets, n, factor)
                evidence = _evidence(factor, looseness, n) - 0.5 * trial
                evidence += 0.5 * least(trial - _LOOSEST, 0.0) - 2.0 * most(trial - _STIFFEST, 0.0)
                top = most(best, evidence)
                kept, share = exp(best - top), exp(evidence - top)
                best, total, moment = top, total * kept + share, moment * kept + share * trial
            log_weight = moment / total
            looseness = exp(0.0 - log_weight)
        _factorise(penalty, looseness, weights, targets, n, factor)
        after, later = pack_of(0.0), pack_of(0.0)
        for b in range(n - 1, -1, -1):
            rest = (looseness * factor.targets[b] - penalty.second[b] * later) * factor.per_pivot[b]
            after, later = rest - factor.first[b] * factor.per_pivot[b] * after, after
            curve[b] = where(bins.is_signed, after, least(after, curve[b] + _LONGEST_STEP))
    # The diagonal of the inverse, from the last bin back.
    own = between = next_own = freedom = pack_of(0.0)
    for b in range(n - 1, -1, -1):
        per_pivot = factor.per_pivot[b]
        first, second = factor.first[b] * per_pivot, penalty.second[b] * per_pivot
        near, far = first * own + second * between, first * between + second * next_own
        variance[b] = looseness * per_pivot + first * near + second * far
        own, between, next_own = variance[b], 0.0 - near, own
        freedom += weights[b] * own
    return freedom


@nonallocating
def _linearise(bins: Bins, curve: Rows, n: int, weights: Rows, targets: Rows) -> None:
    """Newton's weights, and the weights times the values that it would fit."""
    means = new_rows()
    for b in range(n):  # the processor overlaps the rounds of two short loops, but not of one long
        means[b] = bins.expected[b] * exp(curve[b])
    for b in range(n):
        mean, count, dispersion = means[b], bins.counts[b], bins.dispersion[b]
        damping = 1.0 / (1.0 + dispersion * mean)
        # The larger of the observed and the expected information, which does not overshoot.
        weight = mean * damping * damping * (1.0 + dispersion * most(count, mean))
        weights[b] = where(bins.is_signed, bins.expected[b], weight)
        targets[b] = where(bins.is_signed, count, weight * curve[b] + (count - mean) * damping)


@nonallocating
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


@nonallocating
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


@nonallocating
def _factorise(
    penalty: Bands, looseness: Pack, weights: Rows, targets: Rows, n: int, factor: Factor
) -> None:
    """`looseness` is one over the penalty's weight. Each row waits for the last row's division,
    so the products are ordered to leave one operation between two of those."""
    per_pivot = first = second = target = pack_of(0.0)  # of the last row
    pivot_taken = target_taken = pack_of(0.0)  # by the row before it
    for b in range(n):
        pivot = weights[b] * looseness + penalty.main[b] - pivot_taken - first * first * per_pivot
        solved = target * per_pivot
        target = targets[b] - target_taken - first * solved
        pivot_taken, target_taken = second * second * per_pivot, second * solved
        first, second = penalty.first[b] - first * second * per_pivot, penalty.second[b]
        per_pivot = 1.0 / pivot
        factor.per_pivot[b], factor.first[b], factor.targets[b] = per_pivot, first, target


@nonallocating
def _evidence(factor: Factor, looseness: Pack, n: int) -> Pack:
    """The log marginal likelihood, plus half the log weight and a term that it does not move."""
    fit, logs = pack_of(0.0), pack_of(0.0)
    for start in range(0, n, _PIVOTS_PER_LOG):
        product = pack_of(1.0)
        for b in range(start, min(start + _PIVOTS_PER_LOG, n)):
            fit += factor.targets[b] * factor.targets[b] * factor.per_pivot[b]
            product *= factor.per_pivot[b]
        logs += log(product)
    return 0.5 * (looseness * fit + logs)
