"""What the null distribution needs to know of one variable, from the sizes of its M levels.

Under permutation t* is a product of one function h on pairs of cells for each variable. Nearby
levels are pooled into a few bands, so that h is a small matrix whatever M is.
"""

import math
from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats, Ints, at, inner, routine
from ptde.stats.taustar.sets import pairs, separable_sets
from ptde.stats.taustar.symmetric import find_eigenvalues


class Margin(NamedTuple):
    band_of_level: Ints
    band_sizes: Floats
    parts: Floats  # of `pair_mean`, for each band: as the lower, as the upper, and as both
    n_cells: float
    # The permutation variance of n t* is 32 times the dot product of two variables' components,
    # which come from pairs, triples and quadruples of cells.
    components: tuple[float, float, float]
    separable: float


@inner
def pair_mean(parts: Floats, a: int, b: int) -> float:
    """The mean of h over pairs of distinct cells from bands a >= b."""
    return float(parts[2, at(a)] if a == b else parts[0, at(b)] + parts[1, at(a)])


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
    parts = np.empty((4, max_bands))  # the last row holds the sizes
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
            parts[0, band], parts[1, band] = band_left, band_right
            parts[2, band], parts[3, band] = inside if size > 1 else same, size
        band_of_level[v] = max(band, 0)

    sizes = parts[3, : band + 1]
    for a in range(band + 1):
        parts[0, a] /= sizes[a]
        parts[1, a] /= sizes[a]
        parts[2, a] /= max(pairs(sizes[a]), 1.0)

    separable = separable_sets(lower)
    of_pairs = pair_squares / (3.0 * unit)
    of_triples = (2 / 3 * triple_squares - 2.0 * (n - 2.0) * of_pairs) / (n - 3.0)
    of_quadruples = 2 / 3 * separable - of_pairs - of_triples
    components = (
        _pair_component(pair_squares, n),
        _component(of_triples, n * (n - 2.0) * (n - 4.0) / 3.0, n),
        _component(of_quadruples, n * (n - 1.0) * (n - 4.0) * (n - 5.0) / 12.0, n),
    )
    return Margin(band_of_level, sizes, parts, n, components, separable)


@routine
def band_covariance(sizes: Floats) -> Floats:
    """The covariance of a cell's band indicators."""
    n, covariance = 0.0, np.empty((len(sizes), len(sizes)))
    for a in range(len(sizes)):
        n += sizes[a]
    for a in range(len(sizes)):
        for b in range(len(sizes)):
            covariance[a, b] = sizes[a] * ((n if a == b else 0.0) - sizes[b]) / (n * n)
    return covariance


@inner
def _banded_norms(variable: Margin) -> tuple[float, float]:
    """The sum of the squared eigenvalues of the banded h: exact, and in the limit."""
    sizes, n = variable.band_sizes, variable.n_cells
    between, own_squares, own_pairs, own = 0.0, 0.0, 0.0, 0.0
    for a in range(len(sizes)):
        total = sizes[a] * pair_mean(variable.parts, a, a)
        own, own_pairs = own + total, own_pairs + total * total
        own_squares += total * total / sizes[a]
        for b in range(a):
            mean = pair_mean(variable.parts, a, b)
            between += sizes[a] * sizes[b] * mean * mean
    all_squares = own_pairs + 2.0 * between
    # A row of h sums to its own entry, which gives the centred norm in closed form.
    limit = (all_squares - 2.0 * own_squares / n + own * own / (n * n)) / (n * n)
    return _pair_component(0.5 * (all_squares - own_squares), n), limit


@routine
def eigenvalues(variable: Margin, covariance: Floats) -> tuple[Floats, float]:
    """The spectrum of h, rising, when the bands have the given covariance; and the sum of
    its squares without strata. Both are scaled to the exact permutation variance."""
    parts, size = variable.parts, len(variable.band_sizes) - 1
    scratch = np.empty((2 * size + 2, size))
    # Indicators sum to one, so all is taken relative to the last band. `root` is the transposed
    # Cholesky factor of what remains, and the spectrum is that of root x contrasts x root'.
    matrix, root, row, values = scratch[:size], scratch[size:], scratch[-2], scratch[-1]
    exact, limit = _banded_norms(variable)
    scale, corner = math.sqrt(exact / limit), pair_mean(parts, size, size)
    for a in range(size):
        for b in range(a + 1):
            rest = covariance[a, b]
            for k in range(b):
                rest -= root[k, a] * root[k, b]
            root[b, a] = math.sqrt(rest) if a == b else rest / root[b, b]
            edges = pair_mean(parts, size, a) + pair_mean(parts, size, b)
            matrix[a, b] = matrix[b, a] = scale * (pair_mean(parts, a, b) - edges + corner)
    for a in range(size):  # later steps read only the rows and columns after a
        for b in range(a, size):
            total = 0.0
            for k in range(a, size):
                total += matrix[at(b), at(k)] * root[a, at(k)]
            row[at(b)] = total
        for b in range(a, size):
            total = 0.0
            for k in range(b, size):
                total += row[at(k)] * root[at(b), at(k)]
            matrix[a, at(b)] = matrix[at(b), a] = total
    find_eigenvalues(matrix, values, row)
    return values, exact
