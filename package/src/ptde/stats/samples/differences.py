"""Test a contrast in every gene: the steps of docs/comparisons.md's Method, in order."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy import special

from ptde._compiled.jit import Floats, Longs
from ptde._compiled.packs import WIDTH
from ptde._compiled.workers import Workers
from ptde.design.bins import MOST_GROUPS, TimeBins
from ptde.design.contrast import Contrast
from ptde.stats.combine import Combination, even_draws, nested_null
from ptde.stats.composition import common_coefficients, factors_by_unit, rival_camps
from ptde.stats.samples.gls import TERMS, Fit, fit, fit_windows, information, window_information
from ptde.stats.samples.scores import Estimates, Scores
from ptde.stats.samples.table import Table, departures
from ptde.stats.samples.variances import multiples, sample_variances

_MOST_COLUMNS = 40  # with many groups, each gets fewer terms
_TRAINING_GENES = 256  # well expressed ones, which set composition and a typical gene's variances
_CENTRING_GENES = 1000  # which set the difference that most genes share
_CHUNK_ENTRIES = 2**15  # of units x bins x genes, so that the arrays stay in the cache
_SKEW = 0.5  # over the expected count, the extra variance that gives a normal law a Poisson's tail
_PARTED = 0.25  # the share of the clearest log ratio from which branches count as apart


class Parting(NamedTuple):
    """A difference between two branches: how sure it is, which way it goes, and from when."""

    log_pvalue: Floats
    log_pvalue_end: Floats
    sign: Floats  # of the clearest difference
    first_window: Longs  # of the unbroken stretch that leads up to that


@dataclass(frozen=True)
class Differences:
    """The axis of genes may hold them for several comparisons in turn."""

    overall: Scores
    # A separate fit in each window of time, with windows x genes as one axis. It describes what
    # `overall` finds: a few cosines would carry a tall peak into times that have no difference.
    local: Scores | None
    basis: Floats  # bins x tested terms
    freedom: float  # the residual degrees of freedom among samples, in a typical gene
    rivals: Floats  # as `rival_camps` gives them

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
        null = nested_null(tuple((end - first) * self.n_contrasts for end in ends))
        return Combination(null, np.ones(len(ends)))([self.log_pvalue(first, end) for end in ends])

    def levels(self, by_window: Estimates) -> Floats:
        """Contrasts x genes: the log ratio, averaged over the times at which it is known."""
        if self.n_contrasts == 1:
            return self.overall.estimates(1).values[0]
        # In one model of constant ratios, a group's change along time would leak into the others'.
        weights = np.median(by_window.errors, axis=2, keepdims=True) ** -2.0
        return (weights * by_window.values).sum(axis=0) / weights.sum(axis=0)

    def by_window(self) -> Estimates:
        local = self.local or self.overall  # which is the one window, if there is one bin
        n_windows = local.z.shape[1] // self.overall.z.shape[1]
        return local.estimates(self.n_contrasts, n_windows)

    def parting(self, by_window: Estimates, bins: TimeBins) -> Parting:
        n_windows, _, n_genes = by_window.values.shape
        at_end = Scores(
            *(field[..., -n_genes:] for field in self.local or self.overall)
        ).log_pvalue(slice(None))
        # Branches mostly start together and drift apart, so that course has a test of its own.
        widening = self.overall.log_pvalue_towards(np.linalg.pinv(self.basis) @ bins.centres)
        n_terms = self.basis.shape[1]
        ends = (1, min(3, n_terms), n_terms)
        joined = _parting_combination(ends)([widening, *(self.log_pvalue(0, end) for end in ends)])

        place = by_window.clearest()
        clearest, windows = by_window.values[place], np.arange(n_windows)[:, None]
        is_close = by_window.values[:, 0] * np.sign(clearest) < _PARTED * np.abs(clearest)
        first = np.where(is_close & (windows < place[0]), windows + 1, 0).max(axis=0)
        return Parting(joined, at_end, np.sign(clearest), first)


@cache
def _parting_combination(ends: tuple[int, ...]) -> Combination:
    """Of the test of a widening gap, and those of the terms up to each end."""
    z = special.ndtri(even_draws(ends[-1]))
    shares = np.array([0.75, 0.25])[: len(z)]  # of an even widening, in the level and first cosine
    widening = np.sqrt(shares / shares.sum()) @ z[:2]
    squares = [widening**2, *((z[:end] ** 2).sum(axis=0) for end in ends)]
    return Combination(special.chdtrc(np.c_[[1, *ends]], squares), np.ones(len(squares)))


class _Evidence(NamedTuple):
    """What the units' cells say, before the units are compared. Genes come last."""

    overall: Floats
    by_window: Floats


class Fitter:
    """Fits the `genes` at these positions. With `is_relative`, changes are against most genes."""

    def __init__(
        self, table: Table, genes: np.ndarray, contrast: Contrast, is_relative: bool
    ) -> None:
        self.genes, self.contrast, self.is_relative = genes, contrast, is_relative
        self.has_trend = contrast.tested is not None
        self.has_windows = self.has_trend and len(contrast.bins.times) > 1
        n_contrasts = 1 if contrast.tested is None else contrast.tested.shape[1]
        self.basis = contrast.bins.basis(min(TERMS, max(_MOST_COLUMNS // n_contrasts, 2)))
        self.totals = table.sums.sum(axis=(0, 1))[genes]
        # Spread over the better expressed half, since the very top is often one family of genes.
        self.best = np.argsort(-self.totals, kind="stable")[: max(len(genes) // 2, _TRAINING_GENES)]
        self.training = _evenly(self.best, _TRAINING_GENES)
        if is_relative:
            found = departures(table.genes(genes[self.training]), self.has_trend)
            table = table._replace(factors=factors_by_unit(*found[:2]))
        self.table = table

    def differences(self, workers: Workers) -> Differences:
        contrast, variances = self.contrast, self._variances(self.contrast, self._evidence)

        def fit_chunk(chunk: np.ndarray) -> list[Fit]:
            return self._fit(self._evidence(chunk), contrast, variances)

        by_chunk = workers.call("Testing", [partial(fit_chunk, each) for each in self._chunks()])
        parts = [Fit(*_joined(each)) for each in zip(*by_chunk, strict=True)]
        return self._moderated(parts, contrast)

    def against_reference(self, workers: Workers) -> Callable[[list[int]], Differences]:
        """A function of groups with one design, whose genes then come for each of them in turn.

        The count model is fitted once, to all groups.
        """
        calls = [partial(self._evidence, chunk) for chunk in self._chunks()]
        of_all = _joined(workers.call("Testing", calls))

        def of_groups(groups: list[int]) -> Differences:
            units, pairs = zip(*map(self.contrast.against_reference, groups), strict=True)
            own, pair = _Evidence(*_joined([f[each] for f in of_all] for each in units)), pairs[0]
            variances = self._variances(pair, lambda some: _Evidence(*(f[..., some] for f in own)))
            # A small group's count of a rare gene is skewed, and nothing balances that.
            reference, its_own = (own.overall[(pair.groups > 0) == k, 0, 0].sum(0) for k in (0, 1))
            skew = _SKEW * np.abs(1.0 / (its_own + 1e-9) - 1.0 / (reference + 1e-9))
            return self._moderated(self._fit(own, pair, variances), pair, skew)

        return of_groups

    def _chunks(self) -> list[np.ndarray]:
        size = max(_CHUNK_ENTRIES // self.table.sizes.size // WIDTH, 4) * WIDTH
        return np.split(np.arange(len(self.genes)), range(size, len(self.genes), size))

    def _evidence(self, some: np.ndarray) -> _Evidence:
        found, bins = (
            departures(self.table.genes(self.genes[some]), self.has_trend),
            self.table.bins,
        )
        windows = (bins.windows() * bins.is_reported)[: None if self.has_windows else 0]
        return _Evidence(information(found, self.basis), window_information(found, windows))

    def _variances(self, contrast: Contrast, evidence: Callable[[np.ndarray], _Evidence]) -> Floats:
        if not contrast.has_replicates:
            return np.zeros((len(contrast.blocks), self.basis.shape[1]))
        return sample_variances(evidence(self.training).overall, contrast)

    def _fit(self, evidence: _Evidence, contrast: Contrast, variances: Floats) -> list[Fit]:
        """The overall fit, with residuals summed for level and shape, and any fit in windows."""
        overall = fit(evidence.overall, contrast, variances)
        by_term = overall.residuals.sum(axis=1)
        level_and_shape = np.stack([by_term[:, 0], by_term[:, 1:].sum(axis=1)], axis=1)
        overall = overall._replace(residuals=level_and_shape)
        if not self.has_windows:
            return [overall]
        in_windows = contrast.bins.window_means(self.basis)
        return [overall, fit_windows(evidence.by_window, contrast, variances, in_windows)]

    def _moderated(
        self, parts: list[Fit], contrast: Contrast, inflation: Floats | float = 0.0
    ) -> Differences:
        """With each gene's own variances, and less the difference that most genes share.

        `inflation` is a share to add to the variance among cells.
        """
        basis, shape = self.basis, (2, parts[0].z.shape[1])
        n_sets = shape[1] // len(self.genes)
        mean, deviation, freedom = np.ones(shape), np.zeros(shape), np.inf
        if contrast.has_replicates:
            _, expected, slopes = parts[0].residuals
            mean, deviation = multiples(parts[0].residuals, self.totals)
            freedoms = np.where(expected > 1e-6, expected**2 / np.maximum(slopes, 1e-300), 0.0)
            freedom = float(np.median(freedoms.sum(axis=0)[self.best]))
        inflation = inflation + (0.0 if contrast.within is None else contrast.within.inflation)
        overall = _scores(parts[0], mean, deviation, inflation)
        common, rivals = np.zeros((n_sets, len(overall.z))), np.zeros(n_sets)
        if self.is_relative:
            # Each of a screen's many comparisons is too noisy to gain from more genes.
            is_screen = self.contrast.groups.max() >= MOST_GROUPS
            chosen = _evenly(self.best, _TRAINING_GENES if is_screen else _CENTRING_GENES)
            centring = chosen + len(self.genes) * np.arange(n_sets)[:, None]
            common = common_coefficients(*(field.take(centring, -1) for field in overall[:3]))
            overall.z[...] -= np.einsum(
                "cig,ig->cg", overall.root, common.T.repeat(len(self.genes), 1)
            )
            levels = Scores(*(field.take(centring.ravel(), -1) for field in overall)).estimates(1)
            rivals = rival_camps(*(field.reshape(n_sets, -1) for field in levels))
        if not self.has_windows:
            return Differences(
                overall, None, basis[:, 0 if self.has_trend else 1 :], freedom, rivals
            )
        local = _scores(parts[1], mean, deviation, inflation)
        by_term = common.reshape(n_sets, basis.shape[1], -1)
        in_windows = np.einsum("wt,sti->iws", contrast.bins.window_means(basis), by_term)
        local.z[...] -= np.einsum(
            "ciwg,iwg->cwg", local.root, in_windows.repeat(len(self.genes), 2)
        )
        in_turn = Scores(*(field.reshape(*field.shape[:-2], -1) for field in local))
        return Differences(overall, in_turn, basis, freedom, rivals)


def _joined(chunks: Iterable[Sequence[Floats]]) -> list[Floats]:
    return [np.concatenate(field, axis=-1) for field in zip(*chunks, strict=True)]


def _evenly(positions: np.ndarray, most: int) -> np.ndarray:
    return positions[np.linspace(0, len(positions) - 1, min(most, len(positions))).astype(int)]


def _scores(part: Fit, mean: Floats, deviation: Floats, inflation: Floats | float) -> Scores:
    scales = 1.0 + inflation + np.einsum("k...g,kg->...g", part.shares, mean - 1.0 - inflation)
    deviations = np.einsum("k...g,kg->...g", part.shares, deviation)
    return Scores(part.z, part.root, np.maximum(scales, 1e-3), deviations)
