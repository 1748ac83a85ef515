"""How one sum of a cell's counts moves against another along pseudotime."""

import numpy as np

from ptde._compiled.jit import Floats, Longs, at, kernel

_MOST_BINS, _CELLS_PER_BIN = 48, 100


def drift(score: Floats, reference: Floats, ranks: Floats, groups: Longs) -> Floats:
    """For each cell, the ratio of the two at its time, apart from differences of groups."""
    n_bins = int(np.clip(len(score) // _CELLS_PER_BIN, 1, _MOST_BINS))
    tables = np.zeros((4, groups.max() + 1, n_bins))
    _add_up(score, reference, ranks, groups, tables)
    used = tables[1].any(axis=0)
    if used.sum() < 2:
        return np.ones(len(score))
    observed, exposure, sizes, rank_sums = tables[:, :, used]
    ratio = np.ones(used.sum())
    for _ in range(1 if len(sizes) == 1 else 100):
        of_group = observed.sum(axis=1) / np.maximum(exposure @ ratio, 1e-9)
        ratio = observed.sum(axis=0) / (of_group @ exposure)
    return _interpolate(ranks, rank_sums.sum(axis=0) / sizes.sum(axis=0), ratio)


@kernel
def _add_up(score: Floats, reference: Floats, ranks: Floats, groups: Longs, tables: Floats) -> None:
    for cell in range(len(ranks)):
        group, b = at(groups[cell]), at(ranks[cell] * tables.shape[2])
        tables[0, group, b] += score[cell]
        tables[1, group, b] += reference[cell]
        tables[2, group, b] += 1.0
        tables[3, group, b] += ranks[cell]


@kernel
def _interpolate(ranks: Floats, centres: Floats, curve: Floats) -> Floats:
    """`np.interp`, whose search takes several times as long on unsorted ranks."""
    values = np.empty(len(ranks))
    for cell in range(len(ranks)):
        left = 0
        for b in range(1, len(centres) - 1):
            left += centres[b] <= ranks[cell]
        share = (ranks[cell] - centres[left]) / (centres[left + 1] - centres[left])
        values[cell] = curve[left] + min(max(share, 0.0), 1.0) * (curve[left + 1] - curve[left])
    return values
