"""Group cells that are alike in depth and covariates, and rank pseudotime within each group."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ptde.core.design import mid_ranks, run_lengths
from ptde.core.jit import Floats, Ints, Longs, at, kernel

# A rank among m cells keeps (m - 1) / (m + 1) of the information, and a wide stratum keeps some
# confounding. So strata shrink as the evidence of confounding, a t statistic, grows.
_SIZE_TIMES_EVIDENCE, _STRATUM_SIZES = 650.0, (10, 64)


def hash_names(names: pd.Index) -> np.ndarray:
    """A fixed pseudo-random number for each cell. Only repeats of a name depend on their order."""
    hashes = pd.util.hash_array(names.astype(str).to_numpy(object), categorize=False)
    if (np.diff(np.sort(hashes)) == 0).any():
        repeats = pd.Series(hashes).groupby(hashes).cumcount().to_numpy(np.uint64)
        hashes = pd.util.hash_array(hashes + repeats)
    return hashes


def uniforms(hashes: np.ndarray, stream: int) -> Floats:
    return (pd.util.hash_array(hashes + np.uint64(stream)) >> np.uint64(11)) * 2.0**-53


def group_means(values: Floats, groups: np.ndarray) -> Floats:
    """For each cell, the mean over its group."""
    return (np.bincount(groups, values) / np.maximum(np.bincount(groups), 1))[groups]


class Ranked:
    """A variable's order, with ties broken at random, and its ranks on a scale from 0 to 1."""

    def __init__(self, values: Floats, hashes: np.ndarray, stream: int) -> None:
        self.order = values.argsort()
        sizes = run_lengths(values[self.order])
        self.ranks = np.empty(len(values))
        self.ranks[self.order] = mid_ranks(sizes)
        if len(sizes) < len(values):
            self.order = (self.ranks + uniforms(hashes, stream) * (0.5 / len(values))).argsort()


@kernel
def _rank_within(order: Longs, strata: Ints) -> Ints:
    ranks, seen = np.empty(len(order), np.int32), np.zeros(len(order), np.int32)
    for cell in order:
        ranks[at(cell)] = seen[at(strata[at(cell)])]
        seen[at(strata[at(cell)])] += 1
    return ranks


class _Curves:
    """Least squares on a slope and a curvature for each covariate, within groups of cells."""

    def __init__(self, continuous: Sequence[Ranked], groups: Ints) -> None:
        scores = [np.log(covariate.ranks / (1.0 - covariate.ranks)) for covariate in continuous]
        self._features = np.array([*scores, *(score * score for score in scores)])
        for feature in self._features:
            feature -= group_means(feature, groups)
        gram = np.einsum("an,bn->ab", self._features, self._features)
        self._inverse = np.linalg.pinv(gram, 1e-9, hermitian=True)

    def fit(self, values: Floats) -> Floats:
        slopes = self._inverse @ np.einsum("an,n->a", self._features, values)
        return np.einsum("a,an->n", slopes, self._features)


def cut_strata(time: Ranked, groups: Ints, continuous: Sequence[Ranked]) -> Ints:
    """Cut each group along each continuous covariate in turn, into pieces of equal size."""
    if not continuous:
        return groups
    n, strata = len(groups), groups
    spread = time.ranks - group_means(time.ranks, groups)
    explained = _Curves(continuous, groups).fit(spread)
    evidence = math.sqrt(n * np.sum(explained**2) / max(np.sum((spread - explained) ** 2), 1e-9))
    size = np.clip(_SIZE_TIMES_EVIDENCE / max(evidence, 1.0), *_STRATUM_SIZES)
    # At least two strata; and at most a few times the root of n, as each costs every gene time.
    size = max(min(size, n // 2), math.sqrt(n) / 4)
    for done, covariate in enumerate(continuous):
        sizes = np.bincount(strata)
        pieces = (sizes / size) ** (1 / (len(continuous) - done))
        pieces = np.clip(pieces + 1e-9, 1, math.sqrt(n)).astype(np.int64)
        piece = _rank_within(covariate.order, strata) * pieces[strata] // sizes[strata]
        strata = ((np.cumsum(pieces) - pieces)[strata] + piece).astype(np.int32)
    return strata


def conditional_ranks(
    time: Ranked, strata: Ints, continuous: Sequence[Ranked], jitter: Floats
) -> Floats:
    """Each cell's rank in time within its stratum, on a scale from 0 to 1, with no ties."""
    width = (1.0 / np.bincount(strata))[strata]
    residuals = ranks = (_rank_within(time.order, strata) + jitter) * width
    if continuous:
        # The outermost strata, and all those of a small batch, span a wide range of a covariate.
        # So take out what it still explains within strata, and rank again.
        curves = _Curves(continuous, strata)
        for _ in range(2):  # ranking brings a part of it back
            residuals = residuals - curves.fit(ranks)
            ranks = (_rank_within(residuals.argsort(), strata) + jitter) * width
    return ranks
