"""Test each gene of a block: from its residuals to scores, and from those to one p-value."""

from typing import NamedTuple

import numpy as np

from ptde._compiled.intrinsics import borrowed
from ptde._compiled.jit import Floats, Longs, at, inner, kernel
from ptde._compiled.packs import WIDTH, pack_of, rows_of, with_lane
from ptde.design.timeline import Timeline
from ptde.matrix.blocks import Block
from ptde.stats.combine import cauchy
from ptde.stats.shared import NullModel
from ptde.stats.status import CONSTANT, EXPLAINED, NOT_DETECTED, OK, TOO_FEW_CELLS
from ptde.stats.trend.residuals import is_constant_within_strata, sum_residuals
from ptde.stats.trend.scores import fill_scores, find_spans, test_bumps, test_cosines
from ptde.stats.trend.tables import POWERS, CellTables, tabulate_cells
from ptde.stats.trend.tails import ResidualMoments
from ptde.stats.trend.weights import learn_weights

# In the strata that express a gene, a term may rest on a few cells, and one large residual then
# decides it. So a share of the pooled covariance is added: a multiple of R4^2, and a constant if
# there are continuous covariates.
_KURTOSIS_VARIANCE, _FEATURE_VARIANCE = 2.0, 0.03


class TrendOutputs(NamedTuple):
    status: np.ndarray
    log_pvalue: Floats  # NaN unless the status is OK


class TrendTest:
    """The statistic for one lineage. Call it on a block of counts."""

    def __init__(self, timeline: Timeline, null: NullModel, min_cells: int) -> None:
        self._tables, self._null = tabulate_cells(timeline, null.exposure), null
        self._min_cells = max(min_cells, 2)
        poisson = _poisson_dispersion(null.dispersion)
        self.excess_noise = np.maximum(1.0 - poisson / null.dispersion, 0.0)  # x, a share
        self._powers = np.searchsorted(0.5 * (POWERS[1:] + POWERS[:-1]), self.excess_noise)
        self._weights = learn_weights(null.scores, self._tables.nested)
        self._spans = find_spans(self._tables.shapes)

    def __call__(self, block: Block) -> TrendOutputs:
        size, shifts = len(block.genes), self._null.shifts
        n_bins = len(self._tables.shapes)
        shifts = np.ones((size, n_bins)) if shifts is None else shifts[block.genes]
        logs = np.full((-(-size // WIDTH), len(self._weights), WIDTH), np.nan)
        powers, status = self._powers[block.genes], np.empty(size, np.int8)
        _test_genes(
            block,
            self._tables,
            self._spans,
            powers,
            shifts,
            _inflation(self._null.leak),
            self._min_cells,
            status,
            logs,
        )
        by_test = logs.transpose(1, 0, 2).reshape(len(self._weights), -1)[:, :size]
        return TrendOutputs(status, cauchy(np.where(status == OK, by_test, np.nan), self._weights))


def _poisson_dispersion(dispersions: Floats) -> float:
    """That of the steadiest genes, which is far above 1 where a molecule is read many times."""
    return float(max(np.quantile(dispersions, 0.1), 1.0))


def _inflation(leak: float) -> float:
    """The factor by which error in the programs' loadings raises a corrected score's variance."""
    return 1.0 / (1.0 - leak)


@kernel
def _test_genes(
    block: Block,
    tables: CellTables,
    spans: Longs,
    powers: Longs,
    shifts: Floats,
    inflation: float,
    min_cells: int,
    status: np.ndarray,
    logs: Floats,
) -> None:
    block, tables, longest = borrowed(block), borrowed(tables), 0
    for gene in range(len(powers)):
        longest = max(longest, block.ends[gene] - block.starts[gene])
    weighted, masses, by_bin = (
        np.empty(longest + WIDTH),
        np.empty(longest + WIDTH, np.float32),
        np.empty(len(tables.shapes)),
    )
    variances, covariances = np.empty(len(tables.stratum_sizes)), np.empty(tables.pooled.shape[1])
    # A column for each gene of a SIMD vector: its covariances, residuals by bin and scores.
    first_bin, first_score = len(covariances), len(covariances) + len(by_bin)
    table = np.zeros((first_score + len(spans), WIDTH))
    n_tests, n_bumps = logs.shape[1], len(tables.bump_heights)
    for pack in range(len(logs)):
        third = fourth = sixth = total = pack_of(0.0)
        for own in range(min(WIDTH, len(powers) - pack * WIDTH)):
            gene = pack * WIDTH + own
            entries, power = block.entries[block.starts[gene] : block.ends[gene]], powers[gene]
            if len(entries) < min_cells:
                status[gene] = TOO_FEW_CELLS if len(entries) else NOT_DETECTED
                continue
            if is_constant_within_strata(entries, tables):
                status[gene] = CONSTANT if len(variances) == 1 else EXPLAINED
                continue
            status[gene] = OK
            moments = sum_residuals(
                entries, tables, power, shifts[gene], weighted, masses, by_bin, variances
            )
            variance = _add_strata(variances, moments.fourth, tables, power, covariances)
            for j in range(len(covariances)):
                table[j, own] = inflation * covariances[j]
            for b in range(len(by_bin)):
                table[at(first_bin + b), own] = by_bin[b]
            third = with_lane(third, own, moments.third)
            fourth = with_lane(fourth, own, moments.fourth)
            sixth = with_lane(sixth, own, moments.sixth)
            total = with_lane(total, own, inflation * variance)

        scores, found = rows_of(table[first_score:]), rows_of(logs[pack])
        fill_scores(rows_of(table[first_bin:]), tables.shapes, spans, scores)
        genes = ResidualMoments(third, fourth, sixth)
        test_cosines(scores, rows_of(table), genes, tables.nested, tables.term_moments, found)
        if n_bumps:
            scores, of_bumps = rows_of(table[-n_bumps:]), rows_of(table[first_bin - n_bumps :])
            found[n_tests - 1] = test_bumps(scores, of_bumps, total, genes, tables.bump_heights)


@inner
def _add_strata(
    variances: Floats, fourth: float, tables: CellTables, power: int, covariances: Floats
) -> float:
    """Fill V = sum over strata of variance * C. Return the total variance."""
    total, pooled_share = 0.0, 0.0
    for s in range(len(variances)):
        total += variances[s] * tables.mass_powers[power, s, 0]
    if len(variances) > 1:
        has_features = tables.features.size > 0
        pooled_share = _KURTOSIS_VARIANCE * fourth * fourth + _FEATURE_VARIANCE * has_features
    for j in range(len(covariances)):
        covariances[j] = pooled_share * total * tables.pooled[power, j]
    for s in range(len(variances)):
        variance = variances[s]
        for j in range(len(covariances) if variance > 0 else 0):
            covariances[j] += variance * tables.covariances[power, s, j]
    return total
