"""Test a contrast in every gene: the steps of docs/comparisons.md's Method, in order."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats, Longs
from ptde._compiled.packs import WIDTH
from ptde._compiled.workers import Workers
from ptde.design.bins import TimeBins
from ptde.design.contrast import Contrast
from ptde.stats.combine import cauchy
from ptde.stats.composition import common_coefficients, factors_by_unit
from ptde.stats.samples.gls import Fit, fit, fit_windows, information
from ptde.stats.samples.scores import Estimates, Scores
from ptde.stats.samples.table import Table, departures
from ptde.stats.samples.variances import multiples, sample_variances

_TERMS = 5  # a level and four cosines, which resolve a change in about a fifth of the cells
_MOST_COLUMNS = 40  # with many groups, each gets fewer terms
_TRAINING_GENES = 256  # well expressed ones, which set composition and a typical gene's variances
_CENTRING_GENES = 1000  # which set the difference that most genes share
_CHUNK_ENTRIES = 2**15  # of units x bins x genes, so that the arrays stay in the cache
_PARTED = 0.25  # the share of the clearest log ratio from which branches count as apart


class Parting(NamedTuple):
    """A difference between two branches: how sure it is, which way it goes, and from when."""

    log_pvalue: Floats
    log_pvalue_end: Floats
    sign: Floats  # of the clearest difference
    first_window: Longs  # of the unbroken stretch that leads up to that


@dataclass(frozen=True)
class Differences:
    overall: Scores
    # A separate fit in each window of time, with windows x genes as one axis. It describes what
    # `overall` finds: a few cosines would carry a tall peak into times that have no difference.
    local: Scores | None
    basis: Floats  # bins x tested terms
    freedom: float  # the residual degrees of freedom among samples, in a typical gene

    @property
    def n_contrasts(self) -> int:
        return len(self.overall.z) // self.basis.shape[1]

    def log_pvalue(self, first: int, last: int) -> Floats:
        """For the tested terms from `first` up to `last`."""
        return self.overall.log_pvalue(slice(first * self.n_contrasts, last * self.n_contrasts))

    def log_pvalue_of_shape(self, first: int) -> Floats:
        """For the terms from `first` on. Slow changes are commonest, so they get tests too."""
        n_terms = self.basis.shape[1]
        ends = sorted({min(first + count, n_terms) for count in (1, 2, n_terms)})
        return cauchy([self.log_pvalue(first, end) for end in ends], np.ones(len(ends)))

    def levels(self) -> Floats:
        """Contrasts x genes: the log ratio, if it were the same at all times."""
        return self.overall.estimates(self.n_contrasts).values[0]

    def by_window(self) -> Estimates:
        assert self.local is not None
        n_windows = self.local.z.shape[1] // self.overall.z.shape[1]
        return self.local.estimates(self.n_contrasts, n_windows)

    def parting(self, by_window: Estimates, bins: TimeBins) -> Parting:
        assert self.local is not None
        n_windows, _, n_genes = by_window.values.shape
        at_end = Scores(*(field[..., -n_genes:] for field in self.local)).log_pvalue(slice(None))
        # Branches mostly start together and drift apart, so that course has a test of its own.
        widening = self.overall.log_pvalue_towards(np.linalg.pinv(self.basis) @ bins.centres)
        tests = [widening, *(self.log_pvalue(0, last) for last in (1, 3, self.basis.shape[1]))]

        place = by_window.clearest()
        clearest, windows = by_window.values[place], np.arange(n_windows)[:, None]
        is_close = by_window.values[:, 0] * np.sign(clearest) < _PARTED * np.abs(clearest)
        first = np.where(is_close & (windows < place[0]), windows + 1, 0).max(axis=0)
        return Parting(cauchy(tests, np.ones(len(tests))), at_end, np.sign(clearest), first)


def differences(
    table: Table, genes: np.ndarray, contrast: Contrast, is_relative: bool, workers: Workers
) -> Differences:
    """For the `genes` at these positions. With `is_relative`, changes are against most genes."""
    has_trend = contrast.tested is not None
    n_contrasts = 1 if contrast.tested is None else contrast.tested.shape[1]
    basis = contrast.bins.basis(min(_TERMS, max(_MOST_COLUMNS // n_contrasts, 2)))
    totals = table.sums.sum(axis=(0, 1))[genes]
    # Spread over the better expressed half, since the very top is often one family of genes.
    best = np.argsort(-totals, kind="stable")[: max(len(genes) // 2, _TRAINING_GENES)]
    training = genes[_evenly(best, _TRAINING_GENES)]
    if is_relative:
        factors = factors_by_unit(*departures(table.genes(training), has_trend)[:2])
        table = table._replace(factors=factors)
    variances = np.zeros((len(contrast.blocks), basis.shape[1]))
    if contrast.has_replicates:
        among_cells = information(departures(table.genes(training), has_trend), basis)
        variances = sample_variances(among_cells, contrast)

    size = max(_CHUNK_ENTRIES // table.sizes.size // WIDTH, 4) * WIDTH
    chunks = np.split(genes, range(size, len(genes), size))
    calls = [partial(_fit_chunk, table, chunk, contrast, basis, variances) for chunk in chunks]
    by_chunk = workers.call("Testing", calls)
    parts = [
        Fit(*(np.concatenate(field, axis=-1) for field in zip(*each, strict=True)))
        for each in zip(*by_chunk, strict=True)
    ]

    mean, deviation, freedom = np.ones((2, len(genes))), np.zeros((2, len(genes))), np.inf
    if contrast.has_replicates:
        _, expected, slopes = parts[0].residuals
        mean, deviation = multiples(parts[0].residuals, totals)
        freedoms = np.where(expected > 1e-6, expected**2 / np.maximum(slopes, 1e-300), 0.0)
        freedom = float(np.median(freedoms.sum(axis=0)[best]))
    overall, common = _scores(parts[0], mean, deviation), np.zeros(len(parts[0].z))
    if is_relative:
        centring = _evenly(best, _CENTRING_GENES)
        common = common_coefficients(*(field[..., centring] for field in overall[:3]))
        overall.z[...] -= np.einsum("cig,i->cg", overall.root, common)
    if not has_trend:
        return Differences(overall, None, basis[:, 1:], freedom)
    local = _scores(parts[1], mean, deviation)
    in_windows = contrast.bins.window_means(basis) @ common.reshape(-1, n_contrasts)
    local.z[...] -= np.einsum("ciwg,wi->cwg", local.root, in_windows)
    in_turn = Scores(*(field.reshape(*field.shape[:-2], -1) for field in local))
    return Differences(overall, in_turn, basis, freedom)


def _fit_chunk(
    table: Table, genes: np.ndarray, contrast: Contrast, basis: Floats, variances: Floats
) -> list[Fit]:
    """The overall fit, with residuals summed for level and for shape, and any fit in windows."""
    found = departures(table.genes(genes), contrast.tested is not None)
    overall = fit(information(found, basis), contrast, variances)
    by_term = overall.residuals.sum(axis=1)
    level_and_shape = np.stack([by_term[:, 0], by_term[:, 1:].sum(axis=1)], axis=1)
    overall = overall._replace(residuals=level_and_shape)
    if contrast.tested is None:
        return [overall]
    return [overall, fit_windows(found, contrast, variances, contrast.bins.window_means(basis))]


def _evenly(positions: np.ndarray, most: int) -> np.ndarray:
    return positions[np.linspace(0, len(positions) - 1, min(most, len(positions))).astype(int)]


def _scores(part: Fit, mean: Floats, deviation: Floats) -> Scores:
    scales = np.maximum(1.0 + np.einsum("k...g,kg->...g", part.shares, mean - 1.0), 1e-3)
    return Scores(part.z, part.root, scales, np.einsum("k...g,kg->...g", part.shares, deviation))
