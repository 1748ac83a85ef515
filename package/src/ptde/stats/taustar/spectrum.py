"""What the null law needs to know of one variable, from its level counts, in O(M).

Under permutation t* is a product of one function h on pairs of cells for each variable. Nearby
levels are pooled into a few bands, so that h is a small matrix whatever M is.
"""

import math
from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats, Ints, inner, routine
from ptde.stats.taustar.sets import pairs, separable_sets


class Margin(NamedTuple):
    band_of_level: Ints
    band_sizes: Floats
    pair_means: Floats  # of h, over pairs of distinct cells from two bands
    # The permutation variance of n t* is 32 times the dot product of two variables' components,
    # which come from pairs, triples and quadruples of cells.
    components: tuple[float, float, float]
    separable: float


@inner
def _component(norm: float, dimension: float, n: float) -> float:
    if dimension <= 0:
        return 0.0
    return 24.0 * max(norm, 0.0) / ((n - 1.0) * (n - 2.0) * (n - 3.0) * math.sqrt(32.0 * dimension))


@inner
def _pair_component(pair_squares: float, n: float) -> float:
    return _component(pair_squares * (n - 1.0) * (n - 2.0) / 3.0, 0.5 * n * (n - 3.0), n)


@routine
def margin(lower: Floats, max_bands: int) -> Margin:
    n, n_levels = lower[-1], len(lower) - 1
    band_of_level = np.empty(n_levels, np.int32)
    sizes, lefts, rights, insides = np.zeros((4, max_bands))
    unit = 1.0 / ((n - 1.0) * (n - 2.0))
    band, slot, bands_per_cell = -1, -1, max_bands / n
    crossing, left_sum, left_squares, pair_squares, triple_squares = 0.0, 0.0, 0.0, 0.0, 0.0
    size, band_left, band_right, inside = 0.0, 0.0, 0.0, 0.0
    for v in range(n_levels):
        under, upto = lower[v], lower[v + 1]
        count, over = upto - under, n - upto
        if count > 0:
            if int(0.5 * (under + upto) * bands_per_cell) != slot:
                band, slot = band + 1, int(0.5 * (under + upto) * bands_per_cell)
                size, band_left, band_right, inside = 0.0, 0.0, 0.0, 0.0
            # h is `same` within a level, and left[i] + right[j] for levels i < j.
            same = 2.0 * (pairs(over) + pairs(under)) * unit
            right = (2.0 * pairs(over) - crossing) * unit
            crossing += count * (over - 1.0)
            left = (2.0 * pairs(under) - (upto - 1.0) * (over - 1.0) + crossing) * unit
            pair_squares += pairs(count) * same * same + count * (
                left_squares + right * (2.0 * left_sum + right * under)
            )
            left_sum += count * left
            left_squares += count * left * left
            up, down = over - 1.0, under - 1.0
            triple_squares += (
                (pairs(upto) - pairs(under)) * over * up * up
                + (pairs(over + count) - pairs(over)) * under * down * down
                - under * count * over * up * down
            )
            inside += pairs(count) * same + count * (band_left + size * right)
            size, band_left = size + count, band_left + count * left
            band_right += count * right
            sizes[band], lefts[band], rights[band] = size, band_left, band_right
            insides[band] = inside if size > 1 else same
        band_of_level[v] = max(band, 0)

    pair_means = np.empty((band + 1, band + 1))
    for a in range(band + 1):
        pair_means[a, a] = insides[a] / max(pairs(sizes[a]), 1.0)
        for b in range(a):
            pair_means[a, b] = pair_means[b, a] = lefts[b] / sizes[b] + rights[a] / sizes[a]

    separable = separable_sets(lower)
    of_pairs = pair_squares / (3.0 * unit)
    of_triples = (2 / 3 * triple_squares - 2.0 * (n - 2.0) * of_pairs) / (n - 3.0)
    of_quadruples = 2 / 3 * separable - of_pairs - of_triples
    components = (
        _pair_component(pair_squares, n),
        _component(of_triples, n * (n - 2.0) * (n - 4.0) / 3.0, n),
        _component(of_quadruples, n * (n - 1.0) * (n - 4.0) * (n - 5.0) / 12.0, n),
    )
    return Margin(band_of_level, sizes[: band + 1], pair_means, components, separable)


@routine
def band_covariance(sizes: Floats) -> Floats:
    """The covariance of a cell's band indicators."""
    n, covariance = sizes.sum(), np.empty((len(sizes), len(sizes)))
    for a in range(len(sizes)):
        for b in range(len(sizes)):
            covariance[a, b] = sizes[a] * ((n if a == b else 0.0) - sizes[b]) / (n * n)
    return covariance


@routine
def _banded_norms(variable: Margin) -> tuple[float, float]:
    """The sum of the squared eigenvalues of the banded h: exact, and in the limit."""
    sizes, pair_means = variable.band_sizes, variable.pair_means
    n = sizes.sum()
    all_squares, own_squares, own = 0.0, 0.0, 0.0
    for a in range(len(sizes)):
        own += sizes[a] * pair_means[a, a]
        own_squares += sizes[a] * pair_means[a, a] ** 2
        for b in range(len(sizes)):
            all_squares += sizes[a] * sizes[b] * pair_means[a, b] ** 2
    # A row of h sums to its own entry, which gives the centred norm in closed form.
    limit = (all_squares - 2.0 * own_squares / n + (own / n) ** 2) / (n * n)
    return _pair_component(0.5 * (all_squares - own_squares), n), limit


@routine
def eigenvalues(variable: Margin, covariance: Floats) -> tuple[np.ndarray, float]:
    """The spectrum of h, rising, when the bands have the given covariance; and the sum of
    its squares without strata. Both are scaled to the exact permutation variance."""
    pair_means, size = variable.pair_means, len(variable.pair_means) - 1
    # Indicators sum to one, so all is taken relative to the last band. `root` is the Cholesky
    # factor of what remains.
    root, half, matrix = np.zeros((3, size, size))
    for a in range(size):
        for b in range(a + 1):
            rest = covariance[a, b]
            for k in range(b):
                rest -= root[a, k] * root[b, k]
            root[a, b] = math.sqrt(rest) if a == b else rest / root[b, b]
    exact, limit = _banded_norms(variable)
    scale = math.sqrt(exact / limit)
    for a in range(size):
        for k in range(size):
            contrast = (
                pair_means[a, k]
                - pair_means[a, size]
                - pair_means[size, k]
                + pair_means[size, size]
            )
            for b in range(k + 1):
                half[a, b] += scale * contrast * root[k, b]
    for k in range(size):
        for a in range(k + 1):
            for b in range(size):
                matrix[a, b] += root[k, a] * half[k, b]
    return np.linalg.eigvalsh(matrix), exact
