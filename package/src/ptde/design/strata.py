"""Group cells that are alike in their covariates, and rank pseudotime within each group."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ptde._compiled.jit import Floats, Longs, at, kernel
from ptde._compiled.workers import Workers
from ptde.design.order import mid_ranks, run_lengths

# A rank among m cells keeps (m - 1) / (m + 1) of the information, and a wide stratum keeps some
# confounding. So strata shrink as the evidence of confounding, a t statistic, grows.
_SIZE_TIMES_EVIDENCE, _SMALLEST_STRATUM, _LARGEST_STRATUM = 650.0, 10, 64
MOST_TIME_POINTS = 20  # more distinct times are a pseudotime, whose ties cost little to break
_KNOTS = (-np.inf, -2.0, -0.7, 0.7, 2.0)  # in the logit of a covariate's rank
_LEAST_SPREAD = 0.2  # of the mean: a floor under the fitted spread of time, which is a divisor
_NAMES_AT_ONCE = 2**13


def hash_names(names: pd.Index, workers: Workers) -> np.ndarray:
    """A fixed pseudo-random number for each cell. Only repeats of a name depend on their order."""
    texts = names if names.inferred_type == "string" else names.astype(str)
    parts = np.array_split(texts.to_numpy(object), len(names) // _NAMES_AT_ONCE + 1)
    calls = [partial(pd.util.hash_array, part, categorize=False) for part in parts]
    hashes = np.concatenate(workers.call("Reading names", calls))
    if (np.diff(np.sort(hashes)) == 0).any():
        repeats = pd.Series(hashes).groupby(hashes).cumcount().to_numpy(np.uint64)
        hashes = np.where(repeats > 0, pd.util.hash_array(hashes + repeats), hashes)
    return hashes


def uniforms(hashes: np.ndarray, stream: int) -> Floats:
    return (pd.util.hash_array(hashes + np.uint64(stream)) >> np.uint64(11)) * 2.0**-53


def group_means(values: Floats, groups: np.ndarray) -> Floats:
    """For each cell, the mean over its group."""
    if not groups.any():  # the usual case, in which bincount's additions wait for each other
        return np.full(len(values), values.mean())
    return (np.bincount(groups, values) / np.maximum(np.bincount(groups), 1))[groups]


class Ranked:
    """A variable's order, with ties broken at random, and its ranks on a scale from 0 to 1."""

    def __init__(self, values: Floats, hashes: np.ndarray, stream: int) -> None:
        self.order = values.argsort()
        self.sizes = run_lengths(values[self.order])  # of the groups of equal values
        self.ranks = np.empty(len(values))
        self.ranks[self.order] = mid_ranks(self.sizes)
        if len(self.sizes) < len(values):
            self.order = (self.ranks + uniforms(hashes, stream) * (0.5 / len(values))).argsort()


@kernel
def _rank_within(order: Longs, strata: Longs) -> Longs:
    ranks, seen = np.empty(len(order), np.int64), np.zeros(len(order), np.int64)
    for cell in order:
        ranks[at(cell)] = seen[at(strata[at(cell)])]
        seen[at(strata[at(cell)])] += 1
    return ranks


def spline_features(continuous: Sequence[Ranked], n_cells: int) -> Floats:
    """Features x cells: a linear spline of the logit of each covariate's rank."""
    ranks = np.array([covariate.ranks for covariate in continuous]).reshape(-1, 1, n_cells)
    return np.maximum(np.log(ranks / (1.0 - ranks)), np.array(_KNOTS)[:, None]).reshape(-1, n_cells)


class _Splines:
    """Least squares on a linear spline of each covariate, within groups of cells."""

    def __init__(self, continuous: Sequence[Ranked], groups: Longs) -> None:
        self._features = spline_features(continuous, len(groups))
        for feature in self._features:
            feature -= group_means(feature, groups)
        self._gram = np.einsum("an,bn->ab", self._features, self._features)

    def _solve(self, along: Floats, which: slice) -> Floats:
        return np.linalg.pinv(self._gram[which, which], 1e-9, hermitian=True) @ along[which]

    def fit(self, values: Floats) -> Floats:
        slopes = self._solve(np.einsum("an,n->a", self._features, values), slice(None))
        return np.einsum("a,an->n", slopes, self._features)

    def explained_by_each(self, values: Floats) -> list[float]:
        along = np.einsum("an,n->a", self._features, values)
        parts = [slice(first, first + len(_KNOTS)) for first in range(0, len(along), len(_KNOTS))]
        return [float(self._solve(along, part) @ along[part]) + 1e-9 for part in parts]


class Stratification(NamedTuple):
    strata: Longs
    ranks: Floats  # in time within the stratum: from 0 to 1, and with no ties
    tie_sizes: Longs  # of the groups into which the test pools the cells, in order of those ranks


def stratify(
    time: Ranked, groups: Longs, continuous: Sequence[Ranked], jitter: Floats
) -> Stratification:
    n, order, evidence = len(groups), time.order, 0.0
    strengths: list[float] = []
    if continuous:
        ranks = np.empty(n)
        ranks[order] = np.arange(n) / n
        ranks -= group_means(ranks, groups)
        splines = _Splines(continuous, groups)
        fitted = splines.fit(ranks)
        residuals = ranks - fitted
        evidence = math.sqrt(n * np.sum(fitted**2) / max(np.sum(residuals**2), 1e-9))
        strengths = splines.explained_by_each(ranks)
        # The outermost strata, and all those of a small batch, span a wide range of a covariate.
        # So time is ranked net of the mean and the spread that the covariates predict.
        spread = np.abs(residuals)
        spread /= np.maximum(group_means(spread, groups), 1e-12)
        order = (residuals / np.maximum(1.0 + splines.fit(spread), _LEAST_SPREAD)).argsort()
    size = max(_SIZE_TIMES_EVIDENCE / max(evidence, 1.0), _SMALLEST_STRATUM)
    strata = _cut(groups, continuous, strengths, min(size, _LARGEST_STRATUM))
    tie_sizes = np.ones(n, np.int64)
    has_few_times = 2 < len(time.sizes) <= MOST_TIME_POINTS  # two lose little either way
    if has_few_times and _holds_times_evenly(strata, time):
        # Then a conditional rank mostly tells the time point, and more surely in a wider stratum.
        strata, tie_sizes = _cut(groups, continuous, strengths, size), time.sizes
    ranks = (_rank_within(order, strata) + jitter) / np.bincount(strata)[strata]
    return Stratification(strata, ranks, tie_sizes)


def _holds_times_evenly(strata: Longs, time: Ranked) -> bool:
    """Whether the chi-square of strata by time points is within three deviations of its mean."""
    sizes, n_points = np.bincount(strata), len(time.sizes)
    points = np.repeat(np.arange(n_points), time.sizes)
    table = np.bincount(strata[time.order] * n_points + points, minlength=len(sizes) * n_points)
    expected = np.outer(sizes, time.sizes).ravel() / len(strata)
    df = (len(sizes) - 1) * (n_points - 1)
    return bool(np.sum((table - expected) ** 2 / expected) <= df + 3 * math.sqrt(2 * df))


def _cut(groups: Longs, continuous: Sequence[Ranked], strengths: list[float], size: float) -> Longs:
    """Cut each group along each covariate in turn, the more finely the more it explains."""
    n, strata = len(groups), groups
    # At least two strata; and at most a few times the root of n, as each costs every gene time.
    size = max(min(size, n // 2), math.sqrt(n) / 4)
    for done, covariate in enumerate(continuous):
        sizes = np.bincount(strata)
        wanted = (sizes / size) ** (strengths[done] / sum(strengths[done:]))
        pieces = np.clip(wanted + 0.5, 1, math.sqrt(n)).astype(np.int64)
        piece = _rank_within(covariate.order, strata) * pieces[strata] // sizes[strata]
        strata = (np.cumsum(pieces) - pieces)[strata] + piece
    return strata
