"""What breaking ties in pseudotime by the gene's own order adds to Nc - Ns / 3.

These are the sets of four whose middle two cells share a time. Points of the compass name the
numbers of cells around a run of `c` cells: west is before its tie and east after it, south is below
its level and north above.
"""

import numpy as np

from ptde._compiled.jit import Floats, Ints, at, inner, routine
from ptde.stats.taustar.level_tree import STRETCH, Tree, below, insert, new_tree
from ptde.stats.taustar.runs import Runs


@inner
def _run_excess(
    sw: float, w: float, nw: float, s: float, c: float, n: float, se: float, e: float, ne: float
) -> float:
    """What a run adds, except the term that also depends on the earlier, lower runs."""
    west = w + nw
    northern = nw * (7.0 * c + 8.0 * s + 2.0 * se - 1.0) + 2.0 * ne * (2.0 * c + s + 1.0)
    northern += (c + s) * (6.0 * w + 2.0 * e + 3.0 * c + 4.0 * n - 1.0) + (c + 1.0) * (n - 1.0)
    return (c * (1 / 6)) * (
        (s - n) * (west * (3.0 * west + 2.0 * e - 3.0) + 2.0 * w * ne)
        - (c + 2.0 * n - 1.0) * (nw * ne + se * (s + sw))
        + sw * (n * (6.0 * n + 4.0 * ne - 8.0 * s) - s * (4.0 * c + 2.0))
        - n * northern
    )


@inner
def _zeros_excess(w: float, nw: float, c: float, n: float, e: float, ne: float) -> float:
    """What a tie's zeros add, beyond what the tie would add if it held only zeros."""
    own = nw * (3.0 + 2.0 * (n - e) - 3.0 * nw) + (c - 1.0) * (2.0 * ne + n - 1.0)
    own += w * (6.0 * n + 4.0 * ne)
    return (n * (1 / 6)) * (c * own + nw * (n - 1.0) * (n + ne))


@inner
def _enter(tree: Tree, seen: Ints, level: int, size: int, lower: Floats) -> None:
    """Count cells of one level, and what they add to its weight, which docs/method.md explains."""
    under, upto, same = lower[at(level)], lower[at(level + 1)], seen[at(level)]
    step = size * (lower[-1] - upto - 0.5 + (upto - under + same + 0.5 * size) * (1 / 3))
    insert(tree, level, size, step)
    seen[at(level)] = same + size


@routine
def tie_excess(runs: Runs, levels: Ints, lower: Floats) -> float:
    """`levels` are those of all non-zeros, with the ties sorted."""
    positions, n_cells, n_zero = runs.positions, lower[-1], lower[1]
    tree, work = new_tree(len(lower) - 1), np.zeros((3, len(lower)), np.int32)
    seen, untied, waiting = work[0], work[1], work[2]
    bounds, n_higher, n_same = np.empty((STRETCH, 2)), np.empty(STRETCH), np.empty(STRETCH)
    total, done = -runs.straddles / 3.0, 0  # as if all ties held only zeros
    # The tree's steps depend on each other and the polynomial's do not. Taking them apart, a
    # cache-sized stretch at a time, lets the polynomial vectorise.
    for first in range(0, len(positions), STRETCH):
        length, weighted = min(STRETCH, len(positions) - first), 0.0
        for i in range(length):
            k, n_waiting = at(first + i), 0
            for cell in range(done, runs.earlier[k]):  # those in no tie enter a level at a time
                level = levels[at(cell)]
                waiting[at(n_waiting)] = level
                n_waiting += untied[at(level)] == 0
                untied[at(level)] += 1
            for place in range(n_waiting):
                level = waiting[place]
                _enter(tree, seen, level, untied[at(level)], lower)
                untied[at(level)] = 0
            level, size, done = runs.levels[k], runs.sizes[k], runs.earlier[k] + runs.sizes[k]
            n_lower, weights = below(tree, level)
            off_centre = size * (2.0 * positions[k] + size - runs.tie_starts[k] - runs.tie_ends[k])
            weighted += off_centre * weights
            bounds[i, 0], bounds[i, 1] = lower[at(level)], lower[at(level + 1)]
            n_higher[i], n_same[i] = runs.earlier[k] - n_lower - seen[at(level)], seen[at(level)]
            _enter(tree, seen, level, size, lower)
        total += weighted
        for i in range(length):
            k = at(first + i)
            position, start = float(positions[k]), float(runs.tie_starts[k])
            earlier, under, upto = float(runs.earlier[k]), bounds[i, 0], bounds[i, 1]
            c, w, nw = float(runs.sizes[k]), n_same[i], n_higher[i]
            s, n = position - start, runs.tie_ends[k] - position - c
            sw = start - nw - w
            se, e, ne = under - sw - s, upto - under - w - c, n_cells - upto - nw - n
            total += _run_excess(sw, w, nw, s, c, n, se, e, ne)
            # Seen from a tie's first run, all to the south are zeros.
            later_zeros, later = n_zero - position + earlier, n_cells - n_zero - earlier - n - c
            of_zeros = _zeros_excess(start - earlier, earlier, s, n + c, later_zeros, later)
            total += of_zeros if runs.tie_starts[k] != runs.previous_starts[k] else 0.0
    return total
