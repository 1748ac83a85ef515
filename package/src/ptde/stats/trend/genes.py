"""Test each gene of a block: from its residuals to scores, and from those to one p-value."""

import math
from typing import NamedTuple

import numpy as np

from ptde._compiled.intrinsics import borrowed
from ptde._compiled.jit import Floats, Longs, at, inner, kernel
from ptde.design.timeline import Timeline
from ptde.matrix.blocks import Block
from ptde.stats.combine import cauchy
from ptde.stats.shared import Shared
from ptde.stats.status import CONSTANT, EXPLAINED, NOT_DETECTED, OK, TOO_FEW_CELLS
from ptde.stats.trend.mixing import learn_weights
from ptde.stats.trend.model import POWERS, Model, make_model
from ptde.stats.trend.residuals import is_constant_within_strata, sum_residuals
from ptde.stats.trend.tails import Lumpiness, log_poisson_tail, log_tail_of_squares

_DIP_WEIGHT = 0.2  # against a peak's: a brief dip is rarer, and needs more counts to show
_TESTS_PER_BUMP = 1.0  # a peak and a fifth of a dip, less the overlap of neighbours
# A gene's own strata may leave some term to a few cells, which a lumpy gene or the regression on
# the features can hit. So all strata's covariance is added: this much for the square of the
# residuals' fourth moment, as permutations of rare genes fit, and this much if there are features.
_LUMPY_VARIANCE, _FEATURE_VARIANCE = 2.0, 0.03
_LEAST_NEW_VARIANCE = 0.01  # a term that the slower ones explain but for this share is dropped


class TrendOutputs(NamedTuple):
    status: np.ndarray
    log_pvalue: Floats  # NaN unless the status is OK


class TrendTest:
    """The statistic for one lineage. Call it on a block of counts."""

    def __init__(self, timeline: Timeline, shared: Shared, min_cells: int) -> None:
        self._model, self._shared = make_model(timeline, shared.exposure), shared
        self._min_cells = max(min_cells, 2)
        # The steadiest genes show what Poisson noise is worth in the matrix's unit.
        poisson = max(np.quantile(shared.dispersion, 0.1), 1.0)
        self.excess_noise = np.maximum(1.0 - poisson / shared.dispersion, 0.0)  # as a share
        self._powers = np.searchsorted(0.5 * (POWERS[1:] + POWERS[:-1]), self.excess_noise)
        self._weights = learn_weights(shared.scores, self._model.nested)

    def __call__(self, block: Block) -> TrendOutputs:
        size, shifts = len(block.genes), self._shared.shifts
        shifts = np.ones((size, len(self._model.shapes))) if shifts is None else shifts[block.genes]
        status, logs = np.empty(size, np.int8), np.full((size, len(self._weights)), np.nan)
        # The loadings' own noise adds this much to the variance of a corrected score.
        inflation = 1.0 / (1.0 - self._shared.leak)
        powers = self._powers[block.genes]
        _test_genes(block, self._model, powers, shifts, inflation, self._min_cells, status, logs)
        return TrendOutputs(status, cauchy(logs.T, self._weights))


@kernel
def _test_genes(
    block: Block,
    model: Model,
    powers: Longs,
    shifts: Floats,
    inflation: float,
    min_cells: int,
    status: np.ndarray,
    logs: Floats,
) -> None:
    block, model, longest = borrowed(block), borrowed(model), 0
    for gene in range(len(powers)):
        longest = max(longest, block.ends[gene] - block.starts[gene])
    weighted, masses, by_bin = np.empty(longest), np.empty(longest), np.empty(len(model.shapes))
    variances, scores = np.empty(len(model.stratum_sizes)), np.empty(model.shapes.shape[1])
    covariances = np.empty(model.covariances.shape[2])
    for gene in range(len(powers)):
        entries, power = block.entries[block.starts[gene] : block.ends[gene]], powers[gene]
        if len(entries) < min_cells:
            status[gene] = TOO_FEW_CELLS if len(entries) else NOT_DETECTED
            continue
        if is_constant_within_strata(entries, model):
            status[gene] = CONSTANT if len(variances) == 1 else EXPLAINED
            continue
        status[gene] = OK
        lumps = sum_residuals(
            entries, model, power, shifts[gene], weighted, masses, by_bin, variances
        )
        scores[:], covariances[:], freedom, total = 0.0, 0.0, 0.0, 0.0
        for b in range(len(by_bin)):
            residual = by_bin[b]
            for j in range(len(scores)):
                scores[j] += residual * model.shapes[b, j]
        for s in range(len(variances)):
            variance = inflation * variances[s]
            total += variance * model.mass_powers[power, s, 0]
            freedom += (model.stratum_sizes[s] - 1.0) * (variance > 0)
            for j in range(len(covariances) if variance > 0 else 0):
                covariances[j] += variance * model.covariances[power, s, j]
        if len(variances) > 1:
            spare = _LUMPY_VARIANCE * lumps.fourth**2
            spare += _FEATURE_VARIANCE * (model.features.size > 0)
            for j in range(len(covariances)):
                covariances[j] += spare * total * model.pooled[power, j]
        _test_cosines(scores, covariances, freedom, lumps, model, logs[gene])
        if len(model.bump_heights):
            logs[gene, len(model.nested)] = _test_bumps(scores, covariances, total, lumps, model)


@inner
def _test_cosines(
    scores: Floats, root: Floats, freedom: float, gene: Lumpiness, model: Model, logs: Floats
) -> None:
    """Whiten the scores in order, in place, by the Cholesky factor of their covariance."""
    squares, n_kept, test = 0.0, 0.0, 0
    for a in range(model.n_terms):
        row = a * (a + 1) // 2
        rest, score = root[at(row + a)], scores[a]
        for b in range(a):
            other, entry = b * (b + 1) // 2, root[at(row + b)]
            for k in range(b):
                entry -= root[at(row + k)] * root[at(other + k)]
            entry *= root[at(other + b)]  # the diagonal holds reciprocals
            root[at(row + b)] = entry
            rest -= entry * entry
            score -= entry * scores[b]
        is_new = rest > max(_LEAST_NEW_VARIANCE * root[at(row + a)], 1e-9 * root[0], 1e-12)
        root[at(row + a)] = 1.0 / math.sqrt(rest) if is_new else 0.0
        scores[a] = score * root[at(row + a)]
        squares += scores[a] ** 2
        n_kept += is_new
        if a + 1 == model.nested[test]:
            if n_kept:
                moments = model.nested_moments[test]
                logs[test] = log_tail_of_squares(squares, n_kept, freedom, gene, moments)
            test += 1


@inner
def _test_bumps(
    scores: Floats, covariances: Floats, total: float, gene: Lumpiness, model: Model
) -> float:
    """The bump that stands out most, corrected for the number of bumps."""
    n_bumps = len(model.bump_heights)
    scores, variances = scores[len(scores) - n_bumps :], covariances[len(covariances) - n_bumps :]
    best, best_score, best_skewness, best_penalty = -math.inf, 0.0, 0.0, 0.0
    # Residuals of unequal size give a longer tail than their skewness alone tells.
    jump = math.sqrt(gene.fourth * total) if gene.third > 0 else 0.0
    for j in range(n_bumps):
        # A bump outside the gene's strata has no variance.
        scale = 1.0 / math.sqrt(max(variances[j], 1e-6 * total, 1e-12))
        score, is_dip = abs(scores[j]) * scale, scores[j] < 0
        skewness = 0.0 if is_dip else jump * model.bump_heights[j] * scale
        penalty = is_dip * -math.log(_DIP_WEIGHT)
        exponent = 0.5 * score * score / (1.0 + skewness * score / 3.0) - penalty  # Bernstein's
        if exponent > best:
            best, best_score, best_skewness, best_penalty = exponent, score, skewness, penalty
    log_count = log_poisson_tail(best_score, best_skewness) + best_penalty
    log_count += math.log(_TESTS_PER_BUMP * n_bumps)
    return log_count if log_count < -30.0 else math.log(-math.expm1(-math.exp(log_count)))
