"""Test each gene of a block: from its residuals to scores, and from those to one p-value."""

from typing import NamedTuple

import numpy as np

from ptde._compiled.intrinsics import borrowed
from ptde._compiled.jit import Floats, Longs, at, inner, kernel
from ptde._compiled.packs import WIDTH, pack_of, rows_of, with_lane
from ptde.design.timeline import Timeline
from ptde.matrix.blocks import Block
from ptde.stats.combine import Combination, nested_null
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
# The bumps' p-value is a cautious one for the tail. A typical flat gene falls under the cap only
# this share as often as it says.
_BUMPS_CAP, _BUMPS_SIZE = 0.01, 1 / 3


class TrendOutputs(NamedTuple):
    status: np.ndarray
    log_pvalue: Floats  # NaN unless the status is OK
    log_pvalue_uncorrected: Floats  # for leak and overfit


class TrendTest:
    """The statistic for one lineage. Call it on a block of counts."""

    def __init__(self, timeline: Timeline, null: NullModel, min_cells: int) -> None:
        self._tables, self._null = tabulate_cells(timeline, null.exposure), null
        self._min_cells = max(min_cells, 2)
        poisson = _poisson_dispersion(null.dispersion)
        self.excess_noise = np.maximum(1.0 - poisson / null.dispersion, 0.0)  # x, a share
        self._powers = np.searchsorted(0.5 * (POWERS[1:] + POWERS[:-1]), self.excess_noise)
        nested, n_bumps = self._tables.nested, min(len(self._tables.bump_heights), 1)
        caps = [1.0] * len(nested) + [_BUMPS_CAP] * n_bumps
        weights = learn_weights(null.scores, nested)[: len(caps)]
        draws = nested_null(tuple(nested), (_BUMPS_SIZE,) * n_bumps)
        self._combine = Combination(draws, weights, caps)
        self._n_parts = len(caps)
        self._spans = find_spans(self._tables.shapes)

    def __call__(self, block: Block) -> TrendOutputs:
        size, null = len(block.genes), self._null
        # The test has two versions where it is corrected for an inferred time: with, and without.
        n_versions = 2 if null.is_corrected else 1
        shifts = np.ones((size, n_versions, len(self._tables.shapes)))
        for version, table in enumerate((null.shifts, null.capture_shifts)[:n_versions]):
            if table is not None:
                shifts[:, version] = table[block.genes]
        logs = np.full((n_versions, -(-size // WIDTH), self._n_parts, WIDTH), np.nan)
        powers, status = self._powers[block.genes], np.empty(size, np.int8)
        _test_genes(
            block,
            self._tables,
            self._spans,
            powers,
            shifts,
            np.array([_inflation(null.leak), 1.0]),
            self._min_cells,
            status,
            logs,
        )
        by_part = logs.transpose(0, 2, 1, 3).reshape(n_versions, self._n_parts, -1)[..., :size]
        joined = [np.where(status == OK, self._combine(parts), np.nan) for parts in by_part]
        return TrendOutputs(status, joined[0], joined[-1])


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
    inflations: Floats,
    min_cells: int,
    status: np.ndarray,
    logs: Floats,
) -> None:
    block, tables, longest = borrowed(block), borrowed(tables), 0
    for gene in range(len(powers)):
        longest = max(longest, block.ends[gene] - block.starts[gene])
    weighted, masses = np.empty(longest + WIDTH), np.empty(longest + WIDTH, np.float32)
    by_bin = np.empty((len(logs), len(tables.shapes)))
    variances, covariances = np.empty(len(tables.stratum_sizes)), np.empty(tables.pooled.shape[1])
    # A column for each gene of a SIMD vector: its covariances, residuals by bin and scores.
    first_bin, first_score = len(covariances), len(covariances) + by_bin.shape[1]
    versions = np.zeros((len(logs), first_score + len(spans), WIDTH))
    n_tests, n_bumps = logs.shape[2], len(tables.bump_heights)
    for pack in range(logs.shape[1]):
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
            for version in range(len(logs)):
                table = versions[version]
                for j in range(len(covariances)):
                    table[j, own] = inflations[version] * covariances[j]
                for b in range(by_bin.shape[1]):
                    table[at(first_bin + b), own] = by_bin[version, b]
            third = with_lane(third, own, moments.third)
            fourth = with_lane(fourth, own, moments.fourth)
            sixth = with_lane(sixth, own, moments.sixth)
            total = with_lane(total, own, variance)

        genes = ResidualMoments(third, fourth, sixth)
        for version in range(len(logs)):
            table, found = versions[version], rows_of(logs[version, pack])
            scores = rows_of(table[first_score:])
            fill_scores(rows_of(table[first_bin:]), tables.shapes, spans, scores)
            test_cosines(scores, rows_of(table), genes, tables.nested, tables.term_moments, found)
            if n_bumps:
                scores, of_bumps = rows_of(table[-n_bumps:]), rows_of(table[first_bin - n_bumps :])
                inflated = total * inflations[version]
                found[n_tests - 1] = test_bumps(
                    scores, of_bumps, inflated, genes, tables.bump_heights
                )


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
