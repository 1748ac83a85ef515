"""The small matrices of `gls.fit`, for a pack (a SIMD vector) of genes at a time.

Arrays that callers see have genes along the last axis, in whole packs. The scratch arrays hold one
pack: `weights` is units x terms x (terms + 1) and `columns` is units x terms x (columns + 1), each
with the score last.
"""

from typing import NamedTuple

from ptde._compiled.jit import Floats, Longs, inner, kernel
from ptde._compiled.packs import WIDTH, Rows, most, new_rows, pack_of, rows_of, sqrt

SINGULAR = 1e-9  # a column left with this share of its information is taken for redundant
_TINY = 1e-150


class Model(NamedTuple):
    variances: Floats  # units x terms, of the units' random effects
    values: Floats  # units x (columns + 1), ending in ones for the score
    terms: Longs  # that each column multiplies, ending in the place of the score
    blocks: Longs
    n_blocked: int  # the first columns, each of which stands for one column in each block
    n_tested: int  # the last columns


@kernel
def fit_packs(
    among_cells: Floats,
    model: Model,
    weights: Floats,
    columns: Floats,
    sums: Floats,
    rows: Floats,
    shares: Floats,
    parts: Floats,
) -> None:
    """Fill `rows`, `shares` and `parts`. The first two must start as zeros."""
    step = among_cells.shape[3] // WIDTH
    own, design = rows_of(weights), rows_of(columns)
    for pack in range(step):
        for unit in range(len(model.blocks)):
            _weigh(rows_of(among_cells), pack, step, model, unit, own, design)
        for column in range(len(model.terms) - 1):
            _eliminate(model, column, own, design, rows_of(sums), len(sums))
            place, width = column - len(model.terms) + 1 + model.n_tested, model.n_tested + 1
            for later in range(place, width if place >= 0 else place):
                entry = rows_of(sums)[column + later - place]
                rows_of(rows)[(place * width + later) * step + pack] = entry
        for unit in range(len(model.blocks)):
            _split_variance(model, unit, own, design, rows_of(shares), rows_of(parts), pack, step)


@inner
def _weigh(
    among_cells: Rows, pack: int, step: int, model: Model, unit: int, weights: Rows, columns: Rows
) -> None:
    """Add the unit's random effects to the noise of its cells, one term at a time."""
    n_terms, n_columns = model.variances.shape[1], len(model.terms)
    width = n_terms + 1
    first = unit * n_terms * width
    for entry in range(first, first + n_terms * width):
        weights[entry] = among_cells[entry * step + pack]
    for term in range(n_terms):
        pivot, variance = first + term * width, model.variances[unit, term]
        kept = 1.0 / (1.0 + variance * weights[pivot + term])
        for row in range(first, first + n_terms * width, width):
            if row != pivot:
                factor = weights[row + term] * kept * variance
                for k in range(width):
                    weights[row + k] = weights[row + k] - factor * weights[pivot + k]
        for k in range(width):
            weights[pivot + k] = weights[pivot + k] * kept
    for term in range(n_terms):
        for k in range(n_columns):
            weight = weights[first + term * width + model.terms[k]]
            columns[(unit * n_terms + term) * n_columns + k] = weight * model.values[unit, k]


@inner
def _eliminate(
    model: Model, column: int, weights: Rows, columns: Rows, sums: Rows, n_blocks: int
) -> None:
    """A step of Gram-Schmidt. It leaves in `sums` each block's row of the Cholesky factor."""
    n_units, n_terms = model.variances.shape
    n_columns, term, is_blocked = len(model.terms), model.terms[column], column < model.n_blocked
    width = n_columns + 1  # the last place holds the information at first, and then the scale
    size = width * (n_blocks if is_blocked else 1)
    for entry in range(size):
        sums[entry] = 0.0
    for unit in range(n_units):
        value, row = model.values[unit, column], model.blocks[unit] * is_blocked * width
        line = unit * n_terms + term
        for k in range(column, n_columns):
            sums[row + k] += value * columns[line * n_columns + k]
        sums[row + n_columns] += value * value * weights[line * (n_terms + 1) + term]
    for row in range(0, size, width):
        pivot = sums[row + column]
        scale = (pivot > SINGULAR * sums[row + n_columns]) / sqrt(most(pivot, _TINY))
        for k in range(column, n_columns):
            sums[row + k] = sums[row + k] * scale
        sums[row + n_columns] = scale
    for unit in range(n_units):
        row = model.blocks[unit] * is_blocked * width
        for line in range(unit * n_terms, (unit + 1) * n_terms):
            first = line * n_columns
            columns[first + column] = own = columns[first + column] * sums[row + n_columns]
            for k in range(column + 1, n_columns):
                columns[first + k] = columns[first + k] - own * sums[row + k]


@inner
def _split_variance(
    model: Model,
    unit: int,
    weights: Rows,
    columns: Rows,
    shares: Rows,
    parts: Rows,
    pack: int,
    step: int,
) -> None:
    """Split a unit's residuals, and its share of each score's variance, into level and shape.

    The level is the mean over the stretch that the unit covers, so one time point has no shape.
    """
    (n_units, n_terms), n_columns = model.variances.shape, len(model.terms)
    own, first, last = unit * n_terms * (n_terms + 1), unit * n_terms * n_columns, n_columns - 1
    on_level, scales, level_variance = new_rows(), new_rows(), pack_of(0.0)
    for term in range(n_terms):
        on_level[term] = weights[own + term] / most(weights[own], _TINY)
        scales[term] = model.variances[unit, term]
        level_variance += scales[term] * on_level[term] * on_level[term]
    for place in range(model.n_tested):
        entry, total = first + last - model.n_tested + place, pack_of(0.0)
        for term in range(n_terms):
            effect = columns[entry + term * n_columns]
            total += scales[term] * effect * effect
        shares[place * step + pack] += level_variance * columns[entry] * columns[entry]
        shares[(model.n_tested + place) * step + pack] += total

    scales[0], on_level[0] = level_variance, 0.0
    for term in range(n_terms):
        row, squares, before, left = first + term * n_columns, pack_of(0.0), scales[0], scales[0]
        for k in range(n_columns):
            columns[row + k] = columns[row + k] - on_level[term] * columns[first + k]
        # The residuals' covariance, of the level alone or among the terms of shape so far.
        for other in range(min(term, 1), term + 1):
            before = weights[own + term * (n_terms + 1) + other]
            left = before = before - on_level[term] * weights[own + other]
            for k in range(last):
                left = left - columns[row + k] * columns[first + other * n_columns + k]
            square = scales[term] * scales[other] * left * left
            squares += square
            if other < term:
                parts[(2 * n_units + unit) * n_terms * step + other * step + pack] += square
        residual, size = columns[row + last], n_units * n_terms * step
        entry = (unit * n_terms + term) * step + pack
        parts[entry] = scales[term] * residual * residual
        parts[entry + size] = scales[term] * most(left, 0.0)
        parts[entry + 2 * size] = squares
        parts[entry + 3 * size] = scales[term] * before
