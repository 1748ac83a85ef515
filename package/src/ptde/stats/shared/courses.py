"""Fit what moves flat genes: a known direction across the genes, times a course in time.

Composition: genes that change drag a cell's depth along, which moves all others alike.
Leak: an inferred pseudotime absorbs a little of each program, which moves genes by their loadings.
"""

from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats
from ptde.design.timeline import Timeline, whitened_within
from ptde.matrix.sums import Sums
from ptde.stats.depth import cell_depth
from ptde.stats.shared.programs import find_loadings
from ptde.stats.shared.table import CountTable

_LEAST_DEPTH = 0.01  # of the mean; a cell with less, or with none, is taken to have this
# The share of a program's variance that pseudotime explains. Up to the first it is taken for
# leak, and from the second on for a program that really follows time.
_LEAK_SHARES = (0.1, 0.2)
_CHANCE_MULTIPLES = (0.8, 1.3)  # of the most that chance gives; correction sets in between these
_SOFT_STEPS, _HARD_STEPS = 6, 4
_OUTLYING = 7.0  # standard deviations of a flat gene's misfit, from which a gene has no say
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
    depth = np.maximum(depth / max(depth.mean(), 1e-300), _LEAST_DEPTH)
    table = CountTable(sums, timeline, depth)
    fit = _Fit(table, timeline, has_composition=given_depth is None)
    fit.update_composition()
    leak = 0.0
    if inferred:
        exposure = depth * fit.composition[timeline.bins]
        loadings = find_loadings(sums, timeline, table, exposure, gene_hashes)
        leak = fit.update_leak(loadings, len(depth))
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

    def scores(self) -> Floats:
        return self._scores(self.table.expected(self.composition, self.shifts))

    def _scores(self, expected: Floats) -> Floats:
        """Genes x terms; standard normal for a gene that follows `expected`."""
        sums = (self.table.by_bin - expected).T @ self.basis
        return sums * (self._root / np.maximum(self.table.totals, 1.0)[:, None])

    def update_composition(self) -> None:
        """Follow, bin by bin, the genes that agree on one smooth course."""
        table = self.table
        if not (self.has_composition and table.totals.any()):
            return
        expected = table.expected(self.composition, self.shifts)
        weights = _robust_fit(self._scores(expected), self._root)[1]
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

    def update_leak(self, loadings: Floats, n_cells: int) -> float:
        n_programs, n_terms = loadings.shape[1], self.basis.shape[1]
        if n_programs == 0:
            return 0.0
        directions = self._root * loadings
        if self.has_composition:
            directions = np.hstack([directions, self._root])
        chance = (np.sqrt(n_programs) + np.sqrt(n_terms)) ** 2 / n_cells
        courses, leak = np.zeros((n_programs, n_terms)), 0.0
        for _ in range(2):  # the second round mends what the first took to be linear
            courses = courses + _robust_fit(self.scores(), directions)[0][:n_programs]
            mixtures, sizes, shapes = np.linalg.svd(courses, full_matrices=False)
            shares = sizes**2 / (1.0 + sizes**2)
            taken = np.interp(shares, _LEAK_SHARES, (1.0, 0.0))
            taken *= np.interp(sizes**2 / chance, _CHANCE_MULTIPLES, (0.0, 1.0))
            if not taken.any():
                self.shifts = None
                return 0.0
            courses, leak = (mixtures * (taken * sizes)) @ shapes, float((taken * shares).max())
            logs = (self.basis @ courses.T) @ loadings.T
            self.shifts = np.exp(logs.clip(-_LARGEST_SHIFT, _LARGEST_SHIFT, out=logs), out=logs)
        return leak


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
