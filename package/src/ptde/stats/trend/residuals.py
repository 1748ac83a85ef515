"""Fit a flat gene, and sum its weighted residuals. Only the non-zeros are visited."""

import math

import numpy as np

from ptde._compiled.intrinsics import load_as
from ptde._compiled.jit import Floats, Longs, at, inner, routine, wide
from ptde._compiled.packs import WIDTH
from ptde.matrix.blocks import count_in, position_in
from ptde.stats.by_bin import STRETCH, add_by_bin, take_sum
from ptde.stats.trend.model import Model
from ptde.stats.trend.tails import Lumpiness


@routine
def sum_residuals(
    entries: Longs,
    model: Model,
    power: int,
    shifts: Floats,
    weighted: Floats,
    masses: Floats,
    by_bin: Floats,
    variances: Floats,
) -> Lumpiness:
    """Fill `by_bin` with the residuals' sums, and `variances` with each stratum's for a unit of
    mass. `weighted` and `masses` are scratch."""
    cells, size, n_strata = model.cells[power], len(entries), len(variances)
    totals, rates = np.zeros(n_strata), np.empty(n_strata)
    sums, fetched = np.zeros(len(by_bin) * WIDTH), np.empty(STRETCH, np.int64)
    for first in range(0, size, STRETCH):
        some, values = entries[first : first + STRETCH], weighted[first:]
        for k in range(len(some)):  # a weight and a mass in one read; the next loop vectorises
            fetched[k] = load_as(cells, position_in(some[k]), np.int64)
        for k in range(len(some)):
            values[k] = np.float64(load_as(fetched, 2 * k, np.float32)) * count_in(some[k])
            masses[at(first + k)] = load_as(fetched, 2 * k + 1, np.float32)
        add_by_bin(some, model.bins, n_strata == 1, wide(1), values, sums)
    for b in range(len(by_bin)):
        by_bin[b] = take_sum(sums, b)
    if n_strata == 1:
        totals[0] = by_bin.sum()
    for k in range(size if n_strata > 1 else 0):
        totals[at(model.strata[at(position_in(entries[k]))])] += weighted[k]

    # A zero's residual is minus its fitted value. Start as if all cells were zeros.
    second, third, fourth, sixth = 0.0, 0.0, 0.0, 0.0
    for s in range(n_strata):
        rates[s] = variances[s] = 0.0
        if totals[s] > 0:
            mass, powers, shifted = model.mass[power, s], model.mass_powers[power, s], 0.0
            for b in range(len(by_bin)):
                shifted += mass[b] * shifts[b]
            for b in range(len(by_bin)):
                by_bin[b] -= totals[s] / shifted * mass[b] * shifts[b]
            rate = rates[s] = totals[s] / powers[0]
            variances[s] = rate**2 * powers[1]
            third -= rate**3 * powers[2]
            fourth += rate**4 * powers[3]
            sixth += rate**6 * powers[4]
    if model.features.shape[1]:
        _regress_features(entries, weighted, rates, model, power, by_bin)

    factor = rates[0]
    if n_strata > 1:
        factor = 1.0
        for k in range(size):
            s = at(model.strata[at(position_in(entries[k]))])
            masses[k] *= rates[s]
            variances[s] += weighted[k] * (weighted[k] - 2.0 * masses[k])
    for k in range(size):
        fitted = factor * masses[k]
        residual = weighted[k] - fitted
        own, zero = residual * residual, fitted * fitted
        second += own - zero
        third += own * residual + zero * fitted
        fourth += own * own - zero * zero
        sixth += own * own * own - zero * zero * zero
    if n_strata == 1:
        variances[0] += second
    second = 0.0
    for s in range(n_strata):
        powers = model.mass_powers[power, s]
        second += variances[s]
        variances[s] = max(variances[s], 0.0) / max(powers[0] - powers[1] / powers[0], 1e-300)
    second = max(second, 1e-100)
    return Lumpiness(third / (second * math.sqrt(second)), fourth / second**2, sixth / second**3)


@inner
def _regress_features(
    entries: Longs, weighted: Floats, rates: Floats, model: Model, power: int, by_bin: Floats
) -> None:
    for j in range(model.features.shape[1]):
        along = 0.0
        for k in range(len(entries)):
            along += weighted[k] * model.features[at(position_in(entries[k])), j]
        for s in range(len(rates)):
            along -= rates[s] * model.feature_sums[power, s, j]
        for b in range(len(by_bin)):
            by_bin[b] -= along * model.feature_slopes[power, j, b]


@routine
def is_constant_within_strata(entries: Longs, model: Model) -> bool:
    """Whether each stratum has one value in all its cells."""
    values, n_cells = np.zeros(len(model.stratum_sizes), np.float32), 0
    for entry in entries:
        s = at(model.strata[at(position_in(entry))])
        if values[s] == 0:
            values[s] = count_in(entry)
            n_cells += model.stratum_sizes[s]
        if values[s] != count_in(entry) or n_cells > len(entries):
            return False
    return True
