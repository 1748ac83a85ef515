"""Match each group's times with the anchor's, by what most changing genes agree on.

An error in the match moves every gene in proportion to its slope. So the genes' differences are
regressed on their slopes, with little weight for a gene that differs on any clock.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from ptde._compiled.jit import Floats, Longs
from ptde.design.clock import polynomials
from ptde.stats.samples.table import Table

_GENES = 200  # that change most along time
_MOST_TERMS = 4  # a shift, a change of pace, and two bends
_CHANCE = 0.01  # that a clock which is right is moved
_STEPS, _LARGEST_STEP, _SETTLED = 8, 0.15, 0.004  # in units of the clock
_PRIOR = 1 / 0.3**2  # a precision of the terms, for those that no gene informs
# Of log ratios, in a bin and in a sample's level. They keep any one gene from deciding the match.
_BIN_VARIANCE, _LEVEL_VARIANCE = 0.1**2, 0.2**2
_TINY = 1e-12


class _Misfit(NamedTuple):
    """Of some groups against the anchor, on one clock."""

    scores: Floats  # groups x terms x genes, each weighted by the gene's vote
    information: Floats  # groups x terms x terms
    votes: Floats  # groups x genes: how far the gene changes alike in both
    losses: Floats  # groups x genes

    def is_beyond(self, chance: float) -> np.ndarray:
        """By a score test. Its variance is the model's, or comes from how much the genes disagree:
        the first is too large for precise genes, and the second for a few that all agree."""
        total, n_terms = self.scores.sum(axis=2, keepdims=True), self.scores.shape[1]
        variances = np.stack([self.information, self.scores @ self.scores.swapaxes(1, 2)])
        solved = np.linalg.solve(variances + _TINY * np.eye(n_terms), total[None])
        return special.chdtrc(n_terms, (total * solved).sum(axis=(2, 3)).max(axis=0)) < chance


def clock_corrections(
    table: Table,
    groups: Longs,
    places: Floats,
    anchor: int,
    has_replicates: bool,
    other_places: Floats | None = None,
) -> Floats:
    """Groups x terms, for `Clock.moved`. They are zero where genes do not agree on a move.

    `groups` are those of the units, and `places` is groups x bins: the mean time of their cells.
    `other_places` is the same on a second guess at the clock, and the fit starts from the better.
    """
    n_terms = min(len(table.bins.centres) // 4 + 1, _MOST_TERMS)
    corrections, regression = np.zeros((len(places), n_terms)), _Regression(table, groups, places)
    is_covered = regression.exposures[..., 0] > 0
    active = np.flatnonzero((np.arange(len(places)) != anchor) & is_covered.any(axis=1))
    if np.count_nonzero(is_covered[anchor]) < 3:
        return corrections
    terms, n_units = polynomials(places, n_terms) * is_covered[..., None], np.bincount(groups)
    level_variances = has_replicates * _LEVEL_VARIANCE * (1 / n_units.clip(1) + 1 / n_units[anchor])

    def misfit(some: np.ndarray, corrections: Floats) -> _Misfit:
        moved = places[some] + np.einsum("ubk,uk->ub", terms[some], corrections[some])
        return regression.at(some, anchor, moved, terms[some], level_variances[some])

    found = misfit(active, corrections)
    if other_places is not None:
        other = (np.linalg.pinv(terms) @ (other_places - places)[..., None])[..., 0]
        second = misfit(active, other)
        if (np.maximum(found.votes, second.votes) * (found.losses - second.losses)).sum() > 0:
            corrections, found = other, second
    start, goes_on = corrections.copy(), found.is_beyond(_CHANCE / np.sqrt(len(active)))
    for _ in range(_STEPS):
        total = found.scores.sum(axis=2) - _PRIOR * (corrections - start)[active]
        change = np.linalg.solve(found.information + _PRIOR * np.eye(n_terms), total[..., None])
        size = np.abs(terms[active] @ change).max(axis=1)
        corrections[active] += change[..., 0] * goes_on[:, None] / (size / _LARGEST_STEP).clip(1)
        if len(active := active[goes_on & (size[:, 0] > _SETTLED)]) == 0:
            break
        found, goes_on = misfit(active, corrections), np.ones(len(active), bool)
    return corrections


class _Regression:
    """The groups' curves of the genes that change most, as groups x bins x genes."""

    def __init__(self, table: Table, groups: Longs, places: Floats) -> None:
        by_bin, exposure = table.sums.sum(axis=0), table.depths * table.factors
        # Variance-to-mean ratios, which a gene's few huge counts raise.
        residual = table.squares * table.depths.sum(axis=0) - by_bin**2
        spreads = np.maximum(residual / table.sizes.sum(axis=0) / (by_bin + _TINY), table.one_count)
        expected = exposure.sum(axis=0) / exposure.sum() * by_bin.sum(axis=0)
        variances = expected * (spreads + _BIN_VARIANCE * expected) + _TINY
        strength = ((by_bin - expected) ** 2 / variances).sum(axis=0)
        genes = np.sort(np.argsort(-strength, kind="stable")[:_GENES])
        members = np.equal.outer(np.arange(len(places)), groups) * 1.0
        self.exposures = np.tensordot(members, exposure * (table.sizes > 0), 1)
        self.sums, self.spreads = (
            np.tensordot(members, table.sums[..., genes], 1),
            spreads[:, genes],
        )
        self.places, self.kernel = places, table.bins.kernel() ** 2

    def at(
        self, groups: np.ndarray, anchor: int, times: Floats, terms: Floats, level_variances: Floats
    ) -> _Misfit:
        """With the groups' bins at `times`."""
        known = np.flatnonzero(self.exposures[anchor])
        blend = _interpolation(times, self.places[anchor, known])
        own_exposure, exposure = self.exposures[groups], self.exposures[anchor, known]
        rates = np.maximum(blend @ (self.sums[anchor, known] / exposure), 0.0)
        exposure = 1.0 / (blend**2 @ (1.0 / exposure) + _TINY)
        is_matched = blend.any(axis=2, keepdims=True) & (own_exposure > 0)
        own_exposure, exposure = own_exposure + _TINY, exposure * is_matched + _TINY
        # The pooled curve's error is independent of the difference, so its slope is too.
        both, sums = own_exposure + exposure, self.sums[groups] + rates * exposure
        smooth = np.log(
            (self.kernel @ (sums + 0.5 * self.spreads * is_matched) + _TINY) / (self.kernel @ both)
        )
        pooled = sums / both + _TINY
        residuals = (self.sums[groups] / own_exposure - rates) / pooled
        noise = self.spreads * (1 / own_exposure + 1 / exposure) / pooled
        weights = is_matched / (noise + _BIN_VARIANCE)
        slopes = _gradient(times, is_matched[..., 0]) @ smooth

        total = weights.sum(axis=1, keepdims=True) + _TINY
        of_level = 1.0 / (total + 1.0 / (level_variances[:, None, None] + _TINY))
        weighted = weights * residuals
        weighted -= weights * (weighted.sum(axis=1, keepdims=True) * of_level)
        misfit = np.einsum("ubg,ubg->ug", weighted, residuals)
        smooth -= (weights * smooth).sum(axis=1, keepdims=True) / total
        # A gene that changes in just one group differs by more than the pooled curve changes.
        votes = np.maximum(1.0 - misfit / (np.einsum("ubg,ubg->ug", weights, smooth**2) + _TINY), 0)
        misfit += is_matched.sum(axis=1)
        alike, losses = votes, np.log(misfit / is_matched.sum(axis=1).clip(1) + _TINY)
        typical = votes.sum(axis=1) / ((votes / (misfit + _TINY)).sum(axis=1) + _TINY)
        votes = (votes / (1.0 + (misfit / (1.5 * typical[:, None] + _TINY)) ** 4))[:, None]

        by_term = terms.swapaxes(1, 2)
        levels = by_term @ (weights * slopes)
        normal = (by_term * (votes * weights * slopes**2).sum(axis=2)[:, None]) @ terms
        normal -= (levels * votes * of_level) @ levels.swapaxes(1, 2)
        return _Misfit(votes * (by_term @ (weighted * slopes)), normal, alike, losses)


def _interpolation(times: Floats, known: Floats) -> Floats:
    """Linear weights on the `known` times, along a last axis; zero half a step outside them."""
    after = np.searchsorted(known, times).clip(1, len(known) - 1)[..., None]
    share = (times[..., None] - known[after - 1]) / (known[after] - known[after - 1] + _TINY)
    places = np.arange(len(known))
    weights = (places == after) * share + (places == after - 1) * (1.0 - share)
    return weights * (np.abs(share - 0.5) <= 1.0)


def _gradient(times: Floats, is_known: np.ndarray) -> Floats:
    """Groups x bins x bins: weights that give the slope through each bin and its neighbours."""
    places = np.arange(times.shape[1])
    near = (np.abs(places - places[:, None]) <= 1) * is_known[:, None]
    offsets = times[:, None] - near @ times[..., None] / near.sum(axis=2, keepdims=True).clip(1)
    return near * offsets / ((near * offsets**2).sum(axis=2, keepdims=True) + 1e-6)
