"""What is read from a pack of curves: how much they change, when, and in what shape."""

import math

import numpy as np

from ptde._compiled.jit import Floats, Longs, nonallocating
from ptde._compiled.packs import Pack, Rows, exp, least, log, most, pack_of, where
from ptde.stats.curves.grid import Grid

SHAPES = ("flat", "up", "down", "peak", "dip", "complex")
_TURN = 0.4  # a move counts when it covers this share of the curve's range
BAND_ERRORS = 1.96  # standard errors to the edge of the 95% band
_UNSEEN_CELLS = 3.0  # the most that are expected, at 95%, where none was seen


@nonallocating
def sizes_of_change(
    mean: Rows, error: Rows, n: int, floor: Pack, is_signed: Pack
) -> tuple[Pack, Pack, Pack]:
    """The fold change, the range, and the score, which is the least range within the band.

    `floor` is added to every mean.
    """
    lowest, highest = mean[0], mean[0]
    least_upper, most_lower = pack_of(math.inf), pack_of(-math.inf)
    for b in range(n):
        lowest, highest = least(lowest, mean[b]), most(highest, mean[b])
        margin = BAND_ERRORS * error[b]
        factor = exp(margin)
        least_upper = least(least_upper, where(is_signed, mean[b] + margin, mean[b] * factor))
        most_lower = most(most_lower, where(is_signed, mean[b] - margin, mean[b] / factor))
    in_bits = where(is_signed, math.nan, 1 / math.log(2))
    score = log((most_lower + floor) / (least_upper + floor)) * in_bits
    return (
        log((mean[n - 1] + floor) / (mean[0] + floor)) * in_bits,
        log((highest + floor) / (lowest + floor)) * in_bits,
        most(where(is_signed, most_lower - least_upper, score), 0.0),
    )


def supported_score(score: Floats, n_detected: Longs) -> Floats:
    """Shrink a log2 range to what the gene's number of cells can show, however high their counts.

    Its high and its low each gain the share of the high that a few more such cells would add.
    """
    unseen = _UNSEEN_CELLS / np.maximum(n_detected, 1)
    return np.log2((1 + unseen) / (np.exp2(-score) + unseen))


@nonallocating
def course_of_change(mean: Rows, grid: Grid) -> tuple[Pack, Pack, Pack]:
    """The peak, the onset, and the shape as an index into SHAPES."""
    times, last = grid.times, len(grid.times) - 1
    lowest, highest, peak = mean[0], mean[0], pack_of(times[0])
    for b in range(1, last + 1):
        time = pack_of(times[b])
        if b < last and not grid.has_time_points:
            # The vertex of a parabola through this bin and its neighbours.
            span = times[b + 1] - times[b - 1]
            before = (times[b] - times[b - 1]) / span
            rise, fall = (mean[b] - mean[b - 1]) * (1 - before), (mean[b] - mean[b + 1]) * before
            time += 0.5 * span * (rise / (rise + fall) - before)
        peak = where(mean[b] > highest, time, peak)
        lowest, highest = least(lowest, mean[b]), most(highest, mean[b])

    turn, half = _TURN * (highest - lowest), 0.5 * (lowest + highest)
    low, high, direction, moves = mean[0], mean[0], pack_of(0.0), pack_of(0.0)
    for b in range(1, last + 1):
        low, high = least(low, mean[b]), most(high, mean[b])
        rises = (direction < 1) * (mean[b] > low + turn)
        falls = (direction > -1) * (mean[b] < high - turn)
        low, high = where(falls, mean[b], low), where(rises, mean[b], high)
        direction, moves = where(rises, 1, where(falls, -1, direction)), moves + rises + falls
    shape = where(moves < 2, where(direction > 0, 1, 2), where(direction < 0, 3, 4))

    onset = pack_of(math.nan)
    for b in range(last, 0, -1):
        share = (
            pack_of(1.0) if grid.has_time_points else (half - mean[b - 1]) / (mean[b] - mean[b - 1])
        )
        crosses = (mean[b] > half) + (mean[b - 1] > half)
        time = times[b] - (1.0 - share) * (times[b] - times[b - 1])
        onset = where((crosses > 0) * (crosses < 2), time, onset)
    return peak, onset, where(moves > 2, 5, where(moves > 0, shape, 0))
