"""All that the trend test needs of the cells, tabulated once for each power of the weights."""

from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats, Ints, Longs
from ptde.design.order import sums_by
from ptde.design.timeline import Timeline, whitened_within

# A cell's weight is exposure ** -power: 0 suits Poisson noise, and 1 noise in proportion to the
# mean. A power is the only weight under which a drift in depth leaves the weighted rate unchanged.
_POWER_STEP = 0.3
POWERS = _POWER_STEP * np.arange(4)
_LEAST_EXPOSURE = 0.1  # of the mean, in weights; a count in a nearly empty cell must not dominate
_NESTED_TERMS = (1, 2, 4, 8, 12)  # each is a test of that many of the slowest cosines
_BUMP_WIDTH = 0.014  # a standard deviation, as a share of the cells
_MOST_BUMPS = 49  # which puts them about 1.5 widths apart
_FEWEST_BINS_FOR_BUMPS = 24  # the cosines can draw any bump over fewer
_MOST_POINTS = 512  # pairs of stratum and bin, which stand for all in `_term_moments`


class CellTables(NamedTuple):
    """The first axis of a table is the power. A cell's *mass* is its weight times its exposure."""

    bins: np.ndarray
    strata: Ints
    stratum_sizes: Longs
    cells: np.ndarray  # float32, for each position: its weight and its mass
    mass: Floats  # by stratum and bin
    mass_powers: Floats  # by stratum: the sums of mass to the 1st, 2nd, 3rd, 4th and 6th
    shapes: Floats  # bins x (cosines, then bumps)
    n_terms: int  # of the cosines
    # By stratum, the matrix C: the cosines' covariances as a lower triangle, row by row,
    # and then the bumps' variances.
    covariances: Floats
    pooled: Floats  # the sum of C over the strata, divided by the total mass
    features: Floats  # cells x features: splines of the continuous covariates
    feature_sums: Floats  # by stratum and feature, times mass
    feature_slopes: Floats  # features x bins: the regression of each bin's indicator on them
    nested: Longs  # the number of terms in each test of the cosines
    term_moments: Floats  # see `_term_moments`
    bump_heights: Floats  # H: each bump's third central moment over its second


def tabulate_cells(timeline: Timeline, exposure: Floats) -> CellTables:
    strata, basis = timeline.strata, timeline.basis
    n_terms, bumps = basis.shape[1], _bumps(timeline.centres)
    shapes = np.hstack([basis, bumps])
    rows, columns = np.tril_indices(n_terms)
    rows, columns = (np.append(i, np.arange(n_terms, shapes.shape[1])) for i in (rows, columns))

    cells = np.empty((len(POWERS), len(exposure), 2), np.float32)
    factor = np.exp(-_POWER_STEP * np.log(np.maximum(exposure, _LEAST_EXPOSURE)))
    weights, tables = np.ones(len(exposure)), []
    for own in cells:
        own[:, 0] = weights
        own[:, 1] = own[:, 0] * exposure
        tables.append(_mass_tables(timeline, own[:, 1].astype(np.float64)))
        weights *= factor
    mass, mass_powers, feature_sums, feature_slopes = map(np.array, zip(*tables, strict=True))
    sums = mass @ shapes
    covariances = mass @ (shapes[:, rows] * shapes[:, columns])
    covariances -= sums[..., rows] * sums[..., columns] / mass.sum(axis=2, keepdims=True)

    nested = np.unique(np.minimum(_NESTED_TERMS, n_terms))
    centred = bumps - timeline.shares @ bumps
    return CellTables(
        timeline.bins,
        strata,
        sums_by(strata).astype(np.int64),
        cells,
        mass,
        mass_powers,
        shapes,
        n_terms,
        np.ascontiguousarray(covariances),
        np.ascontiguousarray(covariances.sum(axis=1) / mass.sum(axis=(1, 2))[:, None]),
        timeline.features,
        feature_sums,
        feature_slopes,
        nested,
        _term_moments(mass[0], basis, nested),
        np.maximum(timeline.shares @ (centred * centred**2) / (timeline.shares @ centred**2), 0.0),
    )


def _bumps(centres: Floats) -> Floats:
    """Bins x bumps. Each is centred on a bin, so that none falls inside a large tie."""
    if len(centres) < _FEWEST_BINS_FOR_BUMPS:
        return np.empty((len(centres), 0))
    grid = np.linspace(0.0, 1.0, _MOST_BUMPS)
    # A point often lies midway between two bins, and rounding error must not choose.
    nearest = np.unique(np.abs(np.subtract.outer(grid, centres)).round(12).argmin(axis=1))
    distances = np.abs(np.subtract.outer(centres, centres[nearest])) / _BUMP_WIDTH
    return np.exp(-0.5 * np.minimum(distances, 6.0) ** 2) * (distances < 6.0)


def _mass_tables(timeline: Timeline, mass: Floats) -> tuple[Floats, ...]:
    strata = timeline.strata
    return timeline.table(mass, strata), _power_sums(mass, strata), *_feature_tables(timeline, mass)


def _power_sums(mass: Floats, strata: Ints) -> Floats:
    square = mass * mass
    powers = (mass, square, square * mass, square * square, square * square * square)
    return np.column_stack([sums_by(strata, each) for each in powers])


def _feature_tables(timeline: Timeline, mass: Floats) -> tuple[Floats, Floats]:
    """Strata leave a little of a continuous covariate within them, which regression removes."""
    features, strata = timeline.features, timeline.strata
    sums = np.zeros((strata.max() + 1, features.shape[1]))
    by_bin = np.zeros((features.shape[1], len(timeline.centres)))
    if not features.size:
        return sums, by_bin
    sums[:] = np.column_stack([np.bincount(strata, mass * each) for each in features.T])
    centred = features - (sums / np.bincount(strata, mass)[:, None])[strata]
    by_bin[:] = [np.bincount(timeline.bins, mass * each) for each in centred.T]
    return sums, np.linalg.pinv((centred.T * mass) @ centred, 1e-9, hermitian=True) @ by_bin


def _term_moments(mass: Floats, basis: Floats, nested: Longs) -> Floats:
    """Nested tests x 4: A1 = E[D^2], A2 = E[D^3], A3 = E[G^3] and A4 = E[D(i) G(i, j) D(j)].

    G(i, j) is the inner product of the whitened terms of two random cells, and D(i) is G(i, i)
    less its mean.
    """
    basis = whitened_within(mass, basis)
    means = mass @ basis / mass.sum(axis=1, keepdims=True)
    strata, bins = (each[:: 1 + len(each) // _MOST_POINTS] for each in mass.nonzero())
    shares, rows = mass[strata, bins] / mass[strata, bins].sum(), []
    for size in nested:
        terms = (basis[bins] - means[strata])[:, :size]
        own = np.einsum("ck,ck->c", terms, terms)
        own -= shares @ own
        triples = (terms.T * shares) @ (terms[:, :, None] * terms[:, None]).reshape(len(terms), -1)
        along = (shares * own) @ terms
        rows.append([shares @ own**2, (shares * own) @ own**2, (triples**2).sum(), along @ along])
    return np.array(rows)
