"""How much of each cell's counts to keep, so that depth no longer follows pseudotime."""

import numpy as np
from scipy import special

from ptde._compiled.jit import Floats
from ptde.design.order import sums_by
from ptde.design.strata import group_means
from ptde.design.timeline import Timeline, whitened_within

# Thinning for a drift that is only noise would waste counts. The slowest term must be this many
# standard errors from zero, and a later one this many.
_FIRST_EVIDENCE, _LATER_EVIDENCE = 2.0, 3.0
_UNEVEN_LEVEL = 1e-3  # the p-value under which stages are taken to differ beyond the smooth drift
_CELLS_PER_STAGE, _MOST_STAGES = 50, 32
_SPARED = 0.005  # the quantile to which depth is thinned; a few shallow cells must not set it


def smooth_drift(timeline: Timeline, exposure: Floats) -> Floats:
    """The course of log depth over the bins, within strata, as far as it rises above the noise."""
    logs, strata = np.log(exposure), timeline.strata
    logs -= group_means(logs, strata)
    sizes = timeline.table(None, strata)
    basis = whitened_within(sizes, timeline.basis) / np.sqrt(len(logs))
    scores = sums_by(timeline.bins, logs) @ basis
    noise = max(logs @ logs - scores @ scores, 1e-9) / max(len(logs) - len(sizes) - len(scores), 1)
    limits = np.where(np.arange(len(scores)), _LATER_EVIDENCE, _FIRST_EVIDENCE)
    n_terms = np.max(np.flatnonzero(scores**2 > limits**2 * noise) + 1, initial=0)
    return basis[:, :n_terms] @ scores[:n_terms]


def kept_shares(timeline: Timeline, exposure: Floats, drift: Floats) -> Floats:
    """Each cell's chance of keeping a molecule: exp(level - surplus), and at most 1.

    The surplus is the log depth that goes with the cell's time, and the level is the stratum's
    lowest. A cell's own depth is partly its biology, so it counts only where its spread drifts.
    """
    surplus, strata, logs = drift.take(timeline.bins), timeline.strata, np.log(exposure)
    if strata.any():
        surplus += _own_slopes(timeline, logs - surplus, strata)
    surplus += _beyond_drift(timeline, logs - surplus, strata)
    if not surplus.any():
        return np.ones(len(surplus))
    if strata.any():
        sizes, in_order = np.bincount(strata), surplus[np.lexsort((surplus, strata))]
        level = in_order[np.cumsum(sizes) - sizes + (_SPARED * sizes).astype(int)][strata]
    else:
        level = np.quantile(surplus, _SPARED)
    return np.exp(np.minimum(level - surplus, 0.0))


def _own_slopes(timeline: Timeline, logs: Floats, strata: np.ndarray) -> Floats:
    """The linear drift of each stratum whose depth plainly departs from the common course."""
    logs, times = (x - group_means(x, strata) for x in (logs, timeline.centres[timeline.bins]))
    along, squares = np.bincount(strata, logs * times), np.bincount(strata, times**2) + 1e-12
    is_plain = along**2 / squares > _FIRST_EVIDENCE**2 * max(logs.var(), 1e-12)
    df, chi_square = len(along), np.sum(along**2 / squares) / max(logs.var(), 1e-12)
    is_plain &= special.chdtrc(df, chi_square) < _UNEVEN_LEVEL
    return (is_plain * along / squares)[strata] * times


def _beyond_drift(timeline: Timeline, logs: Floats, strata: np.ndarray) -> Floats:
    """Quantile normalisation of log depth between a stratum's stages of time: each cell's excess.

    It is zero unless an analysis of variance finds that the stages differ in mean or in spread.
    """
    logs = logs - group_means(logs, strata)
    table = timeline.table(None, strata)
    sizes = table.sum(axis=1, keepdims=True)
    n_stages = np.clip(sizes // _CELLS_PER_STAGE, 1, _MOST_STAGES)
    stage_of_bin = ((table.cumsum(axis=1) - 0.5 * table) / sizes * n_stages).astype(np.intp)
    stage_of_bin += _MOST_STAGES * np.arange(len(table))[:, None]

    def in_stages(by_bin: Floats) -> np.ndarray:
        sums = np.bincount(stage_of_bin.ravel(), by_bin.ravel(), len(table) * _MOST_STAGES)
        return sums.reshape(len(table), -1)

    counts = in_stages(table)
    df = np.count_nonzero(counts, axis=1) - 1
    is_uneven = np.zeros(len(table), bool)
    for values in (logs, np.abs(logs) - group_means(np.abs(logs), strata)):
        between = in_stages(timeline.table(values, strata)) ** 2 / np.maximum(counts, 1)
        variance = np.maximum(sums_by(strata, values**2) / sizes[:, 0], 1e-12)
        chi_square = between.sum(axis=1) / variance
        is_uneven |= special.chdtrc(np.maximum(df, 1), chi_square) < _UNEVEN_LEVEL
    surplus = np.zeros(len(logs))
    if is_uneven.any():
        cells, stages = np.flatnonzero(is_uneven[strata]), stage_of_bin[strata, timeline.bins]
        by_stage = cells[np.lexsort((timeline.hashes[cells], logs[cells], stages[cells]))]
        own, stages = strata[by_stage], stages[by_stage]
        ranks = np.arange(len(cells)) - np.searchsorted(stages, stages)
        quantiles = (ranks + 0.5) / counts.take(stages)
        pooled = logs[cells][np.lexsort((logs[cells], strata[cells]))]
        places = np.searchsorted(own, own) + (quantiles * sizes[own, 0]).astype(np.intp)
        surplus[by_stage] = logs[by_stage] - pooled[places]
    return surplus
