"""Test each gene of a block: from its residuals to scores, and from those to one p-value."""

from typing import NamedTuple

import numpy as np

from ptde._compiled.intrinsics import borrowed
from ptde._compiled.jit import Floats, Longs, at, inner, kernel
from ptde._compiled.packs import WIDTH, pack_of, rows_of, with_lane
from ptde.design.timeline import Timeline
from ptde.matrix.blocks import Block
from ptde.stats.combine import cauchy
from ptde.stats.shared import Shared
from ptde.stats.status import CONSTANT, EXPLAINED, NOT_DETECTED, OK, TOO_FEW_CELLS
from ptde.stats.trend.mixing import learn_weights
from ptde.stats.trend.model import POWERS, Model, make_model
from ptde.stats.trend.residuals import is_constant_within_strata, sum_residuals
from ptde.stats.trend.scores import fill_scores, find_spans, test_bumps, test_cosines
from ptde.stats.trend.tails import Lumpiness

# A gene's own strata may leave some term to a few cells, which a lumpy gene or the regression on
# the features can hit. So all strata's covariance is added: this much for the square of the
# residuals' fourth moment, as permutations of rare genes fit, and this much if there are features.
_LUMPY_VARIANCE, _FEATURE_VARIANCE = 2.0, 0.03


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
        self._spans = find_spans(self._model.shapes)

    def __call__(self, block: Block) -> TrendOutputs:
        size, shifts = len(block.genes), self._shared.shifts
        shifts = np.ones((size, len(self._model.shapes))) if shifts is None else shifts[block.genes]
        logs = np.full((-(-size // WIDTH), len(self._weights), WIDTH), np.nan)
        # The loadings' own noise adds this much to the variance of a corrected score.
        inflation = 1.0 / (1.0 - self._shared.leak)
        powers, status = self._powers[block.genes], np.empty(size, np.int8)
        _test_genes(
            block,
            self._model,
            self._spans,
            powers,
            shifts,
            inflation,
            self._min_cells,
            status,
            logs,
        )
        by_test = logs.transpose(1, 0, 2).reshape(len(self._weights), -1)[:, :size]
        return TrendOutputs(status, cauchy(np.where(status == OK, by_test, np.nan), self._weights))


@kernel
def _test_genes(
    block: Block,
    model: Model,
    spans: Longs,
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
    weighted, masses, by_bin = (
        np.empty(longest + WIDTH),
        np.empty(longest + WIDTH, np.float32),
        np.empty(len(model.shapes)),
    )
    variances, covariances = np.empty(len(model.stratum_sizes)), np.empty(model.pooled.shape[1])
    # A column for each gene of a pack: its covariances, its residuals by bin, and its scores.
    first_bin, first_score = len(covariances), len(covariances) + len(by_bin)
    table = np.zeros((first_score + len(spans), WIDTH))
    n_tests, n_bumps = logs.shape[1], len(model.bump_heights)
    for pack in range(len(logs)):
        third = fourth = sixth = total = freedom = pack_of(0.0)
        for own in range(min(WIDTH, len(powers) - pack * WIDTH)):
            gene = pack * WIDTH + own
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
            variance, cells = _add_strata(variances, lumps.fourth, model, power, covariances)
            for j in range(len(covariances)):
                table[j, own] = inflation * covariances[j]
            for b in range(len(by_bin)):
                table[at(first_bin + b), own] = by_bin[b]
            third, fourth = with_lane(third, own, lumps.third), with_lane(fourth, own, lumps.fourth)
            sixth, freedom = with_lane(sixth, own, lumps.sixth), with_lane(freedom, own, cells)
            total = with_lane(total, own, inflation * variance)

        scores, found = rows_of(table[first_score:]), rows_of(logs[pack])
        fill_scores(rows_of(table[first_bin:]), model.shapes, spans, scores)
        genes = Lumpiness(third, fourth, sixth)
        test_cosines(
            scores, rows_of(table), freedom, genes, model.nested, model.nested_moments, found
        )
        if n_bumps:
            scores, of_bumps = rows_of(table[-n_bumps:]), rows_of(table[first_bin - n_bumps :])
            found[n_tests - 1] = test_bumps(scores, of_bumps, total, genes, model.bump_heights)


@inner
def _add_strata(
    variances: Floats, fourth: float, model: Model, power: int, covariances: Floats
) -> tuple[float, float]:
    """Fill the scores' covariances. Returns the residuals' variance and degrees of freedom."""
    total, freedom, spare = 0.0, 0.0, 0.0
    for s in range(len(variances)):
        total += variances[s] * model.mass_powers[power, s, 0]
        freedom += (model.stratum_sizes[s] - 1.0) * (variances[s] > 0)
    if len(variances) > 1:
        spare = _LUMPY_VARIANCE * fourth * fourth + _FEATURE_VARIANCE * (model.features.size > 0)
    for j in range(len(covariances)):
        covariances[j] = spare * total * model.pooled[power, j]
    for s in range(len(variances)):
        variance = variances[s]
        for j in range(len(covariances) if variance > 0 else 0):
            covariances[j] += variance * model.covariances[power, s, j]
    return total, freedom
