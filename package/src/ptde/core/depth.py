"""Estimate each cell's sequencing depth from all genes.

A cell's total is a poor estimate: a few noisy genes dominate it, and genes that change along
pseudotime drag it along, which makes all flat genes seem to change the other way. So genes are
weighted by their precision, and the drift is measured against the stable genes and divided out.
"""

from typing import NamedTuple

import numpy as np

from ptde.core.jit import Floats, Ints, at, kernel
from ptde.core.matrix import Matrix
from ptde.core.slab import AS_DETECTED, Decoding, Slab, read
from ptde.core.workers import Workers

_STAGES = 8  # of pseudotime, over which a gene is judged stable
_CHANGING = 18.5  # the chi-square that 1% of flat genes exceed over that many stages
_LEAST_DISPERSION = 0.1
_WEIGHT_STEP = 2.0**-20  # weights are multiples of this, so that sums of counts are exact
_DRIFT_BINS, _CELLS_PER_DRIFT_BIN = 48, 100


class Timeline(NamedTuple):
    """Where each cell lies, for measuring drift."""

    ranks: Floats  # in pseudotime, from 0 to 1
    adjusted_ranks: Floats  # the same within strata of the other covariates
    groups: Ints  # of the categorical covariates


def genes_detected(matrix: Matrix, stores_zeros: bool, workers: Workers) -> Floats:
    """The score for values that cannot be taken back to counts: no normalisation changes it."""
    weights = np.ones((matrix.shape[1], 2))
    return _weighted_sums(matrix, Decoding(AS_DETECTED, stores_zeros), weights, workers)[:, 0]


def depth_from_counts(
    matrix: Matrix,
    as_counts: Decoding,
    cells: np.ndarray,
    timeline: Timeline | None,
    workers: Workers,
) -> Floats:
    """The depth of the given cells, up to a common factor."""
    n_cells, n_genes = matrix.shape
    stages = np.full(n_cells, -1, np.int32)
    stages[cells] = 0 if timeline is None else timeline.adjusted_ranks * _STAGES
    sums, squares, totals = matrix.sum_over_slabs(
        "Weighing genes",
        workers,
        lambda: (np.zeros((_STAGES, n_genes)), np.zeros(n_genes), np.zeros(n_cells)),
        lambda slab, mine: _add_gene_moments(slab, as_counts, stages, *mine),
    )
    weights = _precision_weights(sums.sum(axis=0), squares, totals[cells])
    stable = weights if timeline is None else weights * _is_stable(sums, weights)
    of_all, of_stable = _weighted_sums(
        matrix, as_counts, np.column_stack([weights, stable]), workers
    )[cells].T
    return of_all if timeline is None else of_all / _drift(of_all, of_stable, timeline)


def _precision_weights(sums: Floats, squares: Floats, totals: Floats) -> Floats:
    """Mean over variance at a given depth, under a negative binomial."""
    depth_square = max(np.mean(totals**2) / max(np.mean(totals) ** 2, 1e-300), 1.0)
    mean = sums / len(totals)
    # E[y (y - 1)] = (1 + dispersion) mean^2 E[depth^2]
    overdispersion = (squares - sums) / np.maximum(sums, 1.0) - mean * depth_square
    weights = 1.0 / (1.0 + np.maximum(overdispersion, _LEAST_DISPERSION * mean))
    return np.ceil(weights / _WEIGHT_STEP) * _WEIGHT_STEP


def _is_stable(sums: Floats, weights: Floats) -> np.ndarray:
    """The genes that share one profile over the stages: at least half of those expressed."""
    gene_sums = sums.sum(axis=0)
    stable = expressed = gene_sums > 0
    if not expressed.any():
        return stable
    squares, per_count = sums * sums, 1.0 / np.maximum(gene_sums, 1.0)
    for _ in range(30):
        profile = np.einsum("sg,g->s", sums, weights * stable)
        inverse_shares = profile.sum() / np.maximum(profile, 1e-9)
        misfit = weights * (np.einsum("sg,s->g", squares, inverse_shares) * per_count - gene_sums)
        previous = stable
        stable = expressed & (misfit <= max(_CHANGING, np.median(misfit[expressed])))
        if (stable == previous).all():
            break
    return stable


def _drift(of_all: Floats, of_stable: Floats, timeline: Timeline) -> Floats:
    """How the ratio of the two sums moves with pseudotime, apart from differences of groups."""
    n_bins = int(np.clip(len(of_all) // _CELLS_PER_DRIFT_BIN, 1, _DRIFT_BINS))
    bins = (timeline.ranks * n_bins).astype(np.intp)
    shape = (timeline.groups.max() + 1, n_bins)
    observed, exposure, sizes = (
        np.bincount(timeline.groups * n_bins + bins, values, shape[0] * n_bins).reshape(shape)
        for values in (of_all, of_stable, None)
    )
    used = exposure.any(axis=0)
    if not used.any():
        return np.ones(len(of_all))
    observed, exposure, ratio = observed[:, used], exposure[:, used], np.ones(used.sum())
    for _ in range(1 if shape[0] == 1 else 100):
        of_group = observed.sum(axis=1) / np.maximum(exposure @ ratio, 1e-9)
        ratio = observed.sum(axis=0) / (of_group @ exposure)
    centres = np.bincount(bins, timeline.ranks, n_bins)[used] / sizes.sum(axis=0)[used]
    return np.interp(timeline.ranks, centres, ratio)


def _weighted_sums(matrix: Matrix, decoding: Decoding, weights: Floats, workers: Workers) -> Floats:
    (sums,) = matrix.sum_over_slabs(
        "Scoring depth",
        workers,
        lambda: (np.zeros((matrix.shape[0], 2)),),
        lambda slab, mine: _add_weighted_sums(slab, decoding, weights, *mine),
    )
    return sums


@kernel
def _add_gene_moments(
    slab: Slab, decoding: Decoding, stages: Ints, sums: Floats, squares: Floats, totals: Floats
) -> None:
    indices, values = np.empty(slab.line_length, np.int32), np.empty(slab.line_length)
    for line in range(len(slab.offsets) - 1):
        own = slab.first_line + line
        if slab.lines_are_cells and stages[own] < 0:
            continue
        count = read(
            slab, decoding, line, slab.offsets[line], slab.offsets[line + 1], indices, values
        )
        total = 0.0
        if slab.lines_are_cells:
            stage = at(stages[own])
            for k in range(count):
                sums[stage, at(indices[k])] += values[k]
                squares[at(indices[k])] += values[k] * values[k]
                total += values[k]
            totals[own] = total
        else:
            for k in range(count):
                if stages[at(indices[k])] >= 0:
                    sums[at(stages[at(indices[k])]), at(own)] += values[k]
                    totals[at(indices[k])] += values[k]
                    total += values[k] * values[k]
            squares[own] = total


@kernel
def _add_weighted_sums(slab: Slab, decoding: Decoding, weights: Floats, sums: Floats) -> None:
    indices, values = np.empty(slab.line_length, np.int32), np.empty(slab.line_length)
    for line in range(len(slab.offsets) - 1):
        own = slab.first_line + line
        count = read(
            slab, decoding, line, slab.offsets[line], slab.offsets[line + 1], indices, values
        )
        if slab.lines_are_cells:
            first, second = 0.0, 0.0
            for k in range(count):
                first += values[k] * weights[at(indices[k]), 0]
                second += values[k] * weights[at(indices[k]), 1]
            sums[own, 0], sums[own, 1] = first, second
        else:
            first, second = weights[own, 0], weights[own, 1]
            for k in range(count):
                sums[at(indices[k]), 0] += values[k] * first
                sums[at(indices[k]), 1] += values[k] * second
