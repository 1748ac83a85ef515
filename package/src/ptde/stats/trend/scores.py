"""From residuals to scores, and to a p-value for each part. A SIMD vector holds several genes."""

import math

import numpy as np

from ptde._compiled.jit import Floats, Longs, at, nonallocating
from ptde._compiled.packs import WIDTH, Pack, Rows, lane, most, pack_of, sqrt, where, with_lane
from ptde.stats.trend.tails import ResidualMoments, log_poisson_tail, log_tail_of_squares


def find_spans(shapes: Floats) -> Longs:
    """For each shape, its first bin that is not zero and the one after its last."""
    inside = shapes != 0
    return np.column_stack([inside.argmax(axis=0), len(inside) - inside[::-1].argmax(axis=0)])


@nonallocating
def fill_scores(by_bin: Rows, shapes: Floats, spans: Longs, scores: Rows) -> None:
    for j in range(len(spans)):
        score = pack_of(0.0)
        for b in range(spans[j, 0], spans[j, 1]):
            score += by_bin[b] * shapes[at(b), j]
        scores[j] = score


@nonallocating
def test_cosines(
    scores: Rows,
    root: Rows,
    gene: ResidualMoments,
    nested: Longs,
    moments: Floats,
    logs: Rows,
) -> None:
    """For each nested test, the log p-value of Q = U' V^-1 U over its first terms.

    `scores` is U and `root` is V's lower triangle. They become L^-1 U and the Cholesky factor L.
    """
    squares, n_kept, test = pack_of(0.0), pack_of(0.0), 0
    for a in range(nested[-1]):
        row = a * (a + 1) >> 1
        rest, score = root[row + a], scores[a]
        for b in range(a):
            other, entry = b * (b + 1) >> 1, root[row + b]
            for k in range(b):
                entry -= root[row + k] * root[other + k]
            entry *= root[other + b]  # the diagonal holds reciprocals
            root[row + b] = entry
            rest -= entry * entry
            score -= entry * scores[b]
        is_new = rest > most(1e-9 * root[0], 1e-12)  # else the slower terms determine this one
        root[row + a] = where(is_new, 1.0 / sqrt(rest), 0.0)
        scores[a] = score = score * root[row + a]
        squares, n_kept = squares + score * score, n_kept + is_new
        if a + 1 == nested[test]:
            tail = log_tail_of_squares(squares, n_kept, gene, moments[test])
            logs[test] = where(n_kept, tail, math.nan)
            test += 1


@nonallocating
def test_bumps(
    scores: Rows, variances: Rows, total: Pack, gene: ResidualMoments, heights: Floats
) -> Pack:
    """log(1 - exp(-J p)), where p is the tail of the bump that stands out most among J."""
    best, best_score, best_step = pack_of(-math.inf), pack_of(0.0), pack_of(0.0)
    # The size of a large residual. It gives a longer tail than the skewness alone would.
    jump = where(gene.third > 0.0, sqrt(gene.fourth * total), 0.0)
    least_variance = most(1e-6 * total, 1e-12)  # a bump outside the gene's strata has none
    best_variance = least_variance
    for j in range(len(heights)):
        score, variance = scores[j], most(variances[j], least_variance)
        step = where(score < 0.0, 0.0, jump * heights[j])
        # Bumps are ranked by the exponent of Bernstein's bound on their tails.
        exponent = 0.5 * score * score / (variance + step * score * (1 / 3))
        is_best, best = exponent > best, most(exponent, best)
        best_score = where(is_best, score, best_score)
        best_step = where(is_best, step, best_step)
        best_variance = where(is_best, variance, best_variance)
    scale, logs = 1.0 / sqrt(best_variance), pack_of(0.0)
    for own in range(WIDTH):
        size, skew = abs(lane(best_score * scale, own)), lane(best_step * scale, own)
        log_count = log_poisson_tail(size, skew) + math.log(len(heights))
        if log_count >= -30.0:
            log_count = math.log(-math.expm1(-math.exp(log_count)))
        logs = with_lane(logs, own, log_count)
    return logs
