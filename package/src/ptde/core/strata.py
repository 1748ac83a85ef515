"""Group cells that are alike in depth and covariates, and rank pseudotime within each group."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ptde.core.design import mid_ranks, run_lengths
from ptde.core.jit import Floats, Ints, Longs, at, kernel

_SMALLEST_STRATUM = 20  # a stratum of m cells gives up 1 / m of their information
_TINIEST_STRATUM = 5  # so that even a few dozen cells are cut into several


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


def cut_strata(groups: Ints, continuous: Sequence[Ranked]) -> Ints:
    """Cut each group along each continuous covariate in turn, into pieces of equal size.

    With the root of n pieces, what a covariate still varies within one fades as n grows.
    """
    n, strata = len(groups), groups
    smallest = max(min(_SMALLEST_STRATUM, n / 5), _TINIEST_STRATUM, math.sqrt(n) / 4)
    for done, covariate in enumerate(continuous):
        sizes = np.bincount(strata)
        pieces = (sizes / smallest) ** (1 / (len(continuous) - done))
        pieces = np.clip(pieces + 1e-9, 1, math.sqrt(n)).astype(np.int64)
        piece = _rank_within(covariate.order, strata) * pieces[strata] // sizes[strata]
        strata = ((np.cumsum(pieces) - pieces)[strata] + piece).astype(np.int32)
    return strata


def conditional_ranks(
    time: Ranked, strata: Ints, continuous: Sequence[Ranked], jitter: Floats
) -> Floats:
    """Each cell's rank in time within its stratum, on a scale from 0 to 1, with no ties."""
    sizes = np.bincount(strata)
    width = (1.0 / sizes)[strata]
    ranks = (_rank_within(time.order, strata) + jitter) * width
    if not continuous:
        return ranks
    # The outermost strata, and all those of a small batch, span a wide range of a covariate.
    # So take out the slope and the curvature that remain within strata, and rank again.
    scores = [np.log(covariate.ranks / (1.0 - covariate.ranks)) for covariate in continuous]
    features = np.array([*scores, *(score * score for score in scores)])
    for feature in features:
        feature -= group_means(feature, strata)
    inverse = np.linalg.pinv(np.einsum("an,bn->ab", features, features), 1e-9, hermitian=True)
    residuals = ranks
    for _ in range(2):  # ranking brings a part of the slope back
        slopes = inverse @ np.einsum("an,n->a", features, ranks)
        residuals = residuals - np.einsum("a,an->n", slopes, features)
        ranks = (_rank_within(residuals.argsort(), strata) + jitter) * width
    return ranks
