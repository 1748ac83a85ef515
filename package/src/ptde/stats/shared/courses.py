"""Fit what moves flat genes: a known direction across the genes, times a course in time.

Composition: genes that change drag a cell's depth along, which moves all others alike.
Leak: an inferred pseudotime absorbs a little of each program, which moves genes by their loadings.
"""

from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats
from ptde.design.timeline import Timeline, whitened_within
from ptde.matrix.sums import Sums
from ptde.stats.depth import cell_depth, refuse_giant_cells
from ptde.stats.shared.programs import Programs
from ptde.stats.shared.table import CountTable

_LEAST_DEPTH = 0.01  # of the mean; a cell with less, or with none, is taken to have this
# A program is taken for leak if pseudotime explains no more of its variance than a limit, and is
# kept as real from a tenth more. Inference weighs a program by its variance against the
# trajectory's, so the limit is a multiple of that ratio, between two bounds.
_LEAK_LIMITS, _LEAK_PER_RATIO, _TAPER = (0.1, 0.5), 2.0, 0.1
# Two signs hold the limit at its lower bound. The share of all change outside the programs:
# where it is small, nothing but they
# could have told the time, and they would explain more of it if they had.
_OUTSIDE_SHARES = (0.3, 0.5)
# The share of variance that time still explains in the median of the best-measured genes. Where
# it is large, as in real differentiation, most genes change, and so may programs.
_TYPICAL_CHANGES, _BEST_GENES = (0.002, 0.004), 1 / 3
_CHANCE_MULTIPLES = (0.8, 1.3)  # of the most that chance gives; correction sets in between these
_HINT = 0.4  # the same, for the rough programs of a sample: under it, no more is done
# The more leaks, the more an error in the loadings shows. Past this share they are refined again.
_STRONG_LEAK, _MOST_REFINEMENTS = 0.15, 3
_SOFT_STEPS, _HARD_STEPS = 6, 4
_OUTLYING = 7.0  # standard deviations of a flat gene's misfit, from which a gene has no say
# Where a gene expects fewer counts than this in a stretch of time, a count there looks like a
# change. Dropping such genes would bias that stretch's composition, so it is heeded less.
_HEEDED_COUNTS = 4.0
_LARGEST_SHIFT = 1.0  # of a log mean. A rare gene's loadings are noisy, and could ask for more


class Shared(NamedTuple):
    exposure: Floats  # of each cell, with a mean of one: a flat gene's mean is proportional to it
    shifts: Floats | None  # genes x bins: and to this, if there is leak
    leak: float  # the largest share of a program's variance that was taken for leak
    dispersion: Floats  # each gene's variance over its mean, in a cell of mean depth
    scores: Floats  # genes x terms: roughly, what is left of each gene's change, in standard errors


def fit_shared(
    sums: Sums,
    timeline: Timeline,
    given_depth: Floats | None,
    inferred: bool,
    gene_hashes: np.ndarray,
) -> Shared:
    """A given depth stands as it is. Leak is looked for only if time was `inferred`."""
    depth = cell_depth(sums) if given_depth is None else given_depth
    refuse_giant_cells(depth)
    depth = np.maximum(depth / max(depth.mean(), 1e-300), _LEAST_DEPTH)
    table = CountTable(sums, timeline, depth)
    fit = _Fit(table, timeline, has_composition=given_depth is None)
    fit.update_composition()
    leak = 0.0
    if inferred:
        exposure = depth * fit.composition[timeline.bins]
        programs = Programs(sums, timeline, table, exposure, gene_hashes)
        if fit.may_leak(programs.loadings(), len(depth)):
            for step in range(_MOST_REFINEMENTS):
                if step == 0 or leak > _STRONG_LEAK:
                    programs.refine()
                    leak = fit.update_leak(programs.loadings(), len(depth))
            fit.update_composition()
    exposure = depth * fit.composition[timeline.bins]
    shifts = None if fit.shifts is None else np.ascontiguousarray(fit.shifts.T)
    return Shared(exposure / exposure.mean(), shifts, leak, table.dispersion, fit.scores())


class _Fit:
    def __init__(self, table: CountTable, timeline: Timeline, has_composition: bool) -> None:
        self.table, self.has_composition = table, has_composition
        self.basis = whitened_within(table.depth, timeline.basis)
        self.composition = np.ones(len(timeline.centres))
        self.shifts: Floats | None = None  # bins x genes
        self._root = np.sqrt(table.information)[:, None]
        leverages = np.maximum((timeline.basis**2).sum(axis=1), 1.0)
        self._heeded = np.minimum(
            np.outer(1.0 / (_HEEDED_COUNTS * leverages), table.information), 1.0
        )

    def scores(self) -> Floats:
        return self._scores(self.table.by_bin - self.table.expected(self.composition, self.shifts))

    def _scores(self, residuals: Floats) -> Floats:
        """Genes x terms; standard normal for a gene whose bins x genes residuals are noise."""
        sums = residuals.T @ self.basis
        return sums * (self._root / np.maximum(self.table.totals, 1.0)[:, None])

    def update_composition(self) -> None:
        """Follow, bin by bin, the genes that agree on one smooth course."""
        table = self.table
        if not (self.has_composition and table.totals.any()):
            return
        expected = table.expected(self.composition, self.shifts)
        weights = _robust_fit(self._scores((table.by_bin - expected) * self._heeded), self._root)[1]
        weights *= table.information / np.maximum(table.totals, 1.0)
        by_bin, by_group = table.by_bin @ weights, table.by_group @ weights
        if self.shifts is not None:
            by_bin *= (table.expected(self.composition) @ weights) / (expected @ weights)
        # Half a count keeps an empty bin's exposure positive.
        by_bin += 0.5 * weights.max()
        for _ in range(200):
            rates = by_group / (table.depth @ self.composition)
            previous, self.composition = self.composition, by_bin / (rates @ table.depth + 1e-300)
            self.composition *= table.depth.sum() / (table.depth @ self.composition).sum()
            if np.abs(self.composition / previous - 1.0).max() < 1e-5:
                break

    def may_leak(self, loadings: Floats, n_cells: int) -> bool:
        if loadings.size == 0:
            return False
        courses = _robust_fit(self.scores(), self._directions(loadings))[0][: loadings.shape[1]]
        return bool(np.linalg.norm(courses, 2) ** 2 > _HINT * self._chance(loadings, n_cells))

    def _directions(self, loadings: Floats) -> Floats:
        """The programs', and then that of composition."""
        return self._root * np.hstack(
            [loadings, np.ones((len(loadings), int(self.has_composition)))]
        )

    def _chance(self, loadings: Floats, n_cells: int) -> float:
        """The largest variance that a course of programs unrelated to time would seem to have."""
        return float((np.sqrt(loadings.shape[1]) + np.sqrt(self.basis.shape[1])) ** 2 / n_cells)

    def update_leak(self, loadings: Floats, n_cells: int) -> float:
        self.shifts, n_programs = None, loadings.shape[1]
        if n_programs == 0:
            return 0.0
        directions, chance = self._directions(loadings), self._chance(loadings, n_cells)
        scores = self.scores()
        slopes = _robust_fit(scores, directions)[0]
        per_variance = self._leak_per_variance(scores, scores - directions @ slopes, n_cells)
        gram, courses = (directions.T @ directions)[:n_programs, :n_programs], slopes[:n_programs]
        for is_last in (False, True):  # the second round mends what the first took to be linear
            mixtures, sizes, shapes = np.linalg.svd(courses, full_matrices=False)
            shares = sizes**2 / (1.0 + sizes**2)
            variances = np.einsum("aj,ab,bj->j", mixtures, gram, mixtures)
            taken = (
                1.0 + (np.clip(per_variance * variances, *_LEAK_LIMITS) - shares) / _TAPER
            ).clip(0, 1)
            taken *= np.interp(sizes**2 / chance, _CHANCE_MULTIPLES, (0.0, 1.0))
            if not taken.any():
                self.shifts = None
                return 0.0
            courses, leak = (mixtures * (taken * sizes)) @ shapes, float((taken * shares).max())
            logs = (self.basis @ courses.T) @ loadings.T
            self.shifts = np.exp(logs.clip(-_LARGEST_SHIFT, _LARGEST_SHIFT, out=logs), out=logs)
            if not is_last:
                courses += _robust_fit(self.scores(), directions)[0][:n_programs]
        return leak

    def _leak_per_variance(self, scores: Floats, left: Floats, n_cells: int) -> float:
        """The limit for a program of unit variance. `left` is `scores` net of all programs."""
        information, n_terms = self.table.information, scores.shape[1]
        freedom = np.count_nonzero(information) * n_terms
        change, outside = (max(np.vdot(each, each) - freedom, 1.0) for each in (scores, left))
        best = left[information >= np.quantile(information[information > 0], 1.0 - _BEST_GENES)]
        typical = (np.median(np.einsum("gk,gk->g", best, best)) - n_terms) / n_cells
        trust = np.interp(outside / change, _OUTSIDE_SHARES, (0.0, 1.0))
        trust *= np.interp(typical, _TYPICAL_CHANGES, (1.0, 0.0))
        return float(trust * _LEAK_PER_RATIO / outside)


def _robust_fit(scores: Floats, directions: Floats) -> tuple[Floats, Floats]:
    """Regress genes x terms on genes x directions. Return the slopes and the genes' weights.

    Student's weights find where most genes lie; the bisquare then drops those that change.
    """
    n_terms, is_seen = max(scores.shape[1], 1), directions.any(axis=1)
    misfit, ridge = np.einsum("gk,gk->g", scores, scores), np.eye(directions.shape[1])
    limit = 0.0
    for step in range(_SOFT_STEPS + _HARD_STEPS):
        if step == _SOFT_STEPS:
            scale = max(np.median(misfit[is_seen]) / n_terms, 1.0)
            limit = scale * (n_terms + _OUTLYING * np.sqrt(2.0 * n_terms))
        if limit:
            weights = np.maximum(1.0 - misfit / limit, 0.0) ** 2
        else:
            weights = n_terms / (n_terms + misfit)
        weighted = directions.T * weights
        slopes = np.linalg.solve(weighted @ directions + ridge, weighted @ scores)
        left = scores - directions @ slopes
        misfit = np.einsum("gk,gk->g", left, left)
    return slopes, weights
