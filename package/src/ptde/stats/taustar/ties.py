"""What breaking ties in pseudotime by the gene's own order adds to Nc - Ns / 3.

These are the sets of four whose middle two cells share a time. The compass counts the cells around
a run of `c`: west is before its tie and east after it, south is below its level and north above.
"""

import numpy as np

from ptde._compiled.intrinsics import load_lanes, store_lanes
from ptde._compiled.jit import Floats, Ints, at, inner, routine
from ptde.stats.taustar.level_tree import (
    RARE,
    STRETCH,
    add_after,
    add_lane,
    below,
    insert,
    new_tree,
)
from ptde.stats.taustar.runs import Runs


@inner
def _run_excess(
    sw: float, w: float, nw: float, s: float, c: float, n: float, se: float, e: float, ne: float
) -> float:
    """A run's share, apart from its leverage times the weights of the earlier, lower runs."""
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
    """The share of a tie's zeros, beyond what the tie would add if it held nothing else."""
    own = nw * (3.0 + 2.0 * (n - e) - 3.0 * nw) + (c - 1.0) * (2.0 * ne + n - 1.0)
    own += w * (6.0 * n + 4.0 * ne)
    return (n * (1 / 6)) * (c * own + nw * (n - 1.0) * (n + ne))


@routine
def tie_excess(positions: Ints, levels: Ints, lower: Floats, runs: Runs) -> float:
    """From the runs, after the sweep has been over them. docs/method.md explains the weights."""
    n_cells, n_zero = lower[-1], lower[1]
    _, low_weights, _ = new_tree(1)
    weights = weights_met = load_lanes(low_weights, 0)
    tree = new_tree(max(len(lower) - 1 - RARE, 1))
    bounds, steps, leverages = np.empty((STRETCH, 2)), np.empty(STRETCH), np.empty(STRETCH)
    total = -runs.straddles / 3.0  # as if all ties held only zeros
    for first in range(0, len(positions), STRETCH):
        length, widest = min(STRETCH, len(positions) - first), 0
        for i in range(length):
            level = at(levels[at(first + i)])
            bounds[i, 0], bounds[i, 1] = lower[level], lower[level + at(1)]
        for i in range(length):
            k = at(first + i)
            c = float(runs.earlier[at(first + i + 1)] - runs.earlier[k])
            w, count = runs.n_upto[k] - runs.n_lower[k], bounds[i, 1] - bounds[i, 0]
            steps[i] = c * (n_cells - bounds[i, 1] - 0.5 + (count + w + 0.5 * c) * (1 / 3))
            leverages[i] = c * (2.0 * positions[k] + c - runs.tie_starts[k] - runs.tie_ends[k])
            widest = max(widest, runs.tie_ends[k] - runs.tie_starts[k])
        for i in range(length):
            level = levels[at(first + i)]
            if level < RARE:
                weights_met = add_lane(weights_met, level, weights, leverages[i])
                weights = add_after(weights, level, steps[i])
            else:
                store_lanes(low_weights, 0, weights)
                total += leverages[i] * (low_weights[RARE] + below(tree, level - RARE)[1])
                insert(tree, level - RARE, 0, steps[i])
        for i in range(length if widest > 1 else 0):  # a tie of one adds nothing here
            k = at(first + i)
            position, start = float(positions[k]), float(runs.tie_starts[k])
            earlier, under, upto = float(runs.earlier[k]), bounds[i, 0], bounds[i, 1]
            c, w = (
                runs.earlier[at(first + i + 1)] - earlier,
                float(runs.n_upto[k] - runs.n_lower[k]),
            )
            s, n, nw = position - start, runs.tie_ends[k] - position - c, earlier - runs.n_upto[k]
            sw = start - nw - w
            se, e, ne = under - sw - s, upto - under - w - c, n_cells - upto - nw - n
            total += _run_excess(sw, w, nw, s, c, n, se, e, ne)
            # Seen from a tie's first run, all to the south are zeros.
            later_zeros, later = n_zero - position + earlier, n_cells - n_zero - earlier - n - c
            of_zeros = _zeros_excess(start - earlier, earlier, s, n + c, later_zeros, later)
            total += of_zeros if runs.tie_starts[k] != runs.previous_starts[k] else 0.0
    store_lanes(low_weights, 0, weights_met)
    return total + low_weights[:RARE].sum()
