"""Fit a flat gene, and sum its weighted residuals. Only the non-zeros are visited."""

import math

import numpy as np

from ptde._compiled.jit import Floats, Longs, at, inner, routine
from ptde._compiled.packs import WIDTH, pack_of, rows_of, sum_of
from ptde._compiled.words import as_pack, look_up, store_words, words_at
from ptde.matrix.blocks import count_in, entries_at, position_in
from ptde.stats.by_bin import CLOSED, TABLE_SIZE, add_singly, close_bin, last_bin, take_sum
from ptde.stats.trend.tables import CellTables
from ptde.stats.trend.tails import ResidualMoments


@routine
def sum_residuals(
    entries: Longs,
    tables: CellTables,
    power: int,
    shifts: Floats,
    weighted: Floats,
    masses: np.ndarray,
    by_bin: Floats,
    variances: Floats,
) -> ResidualMoments:
    """Sum the residuals r = weight * count - mass * rate, with one rate for each stratum.

    `shifts` and `by_bin` have a row for each version of the test. `by_bin` gets the residuals'
    sums, with those shifts in the fitted values.
    `variances` gets each stratum's sum(r^2) / (M - sum(mass^2) / M), where M is its mass.
    `weighted` and `masses` are scratch.
    """
    cells, size, n_strata = tables.cells[power], len(entries), len(variances)
    totals, rates, table = np.zeros(n_strata), np.empty(n_strata), np.zeros(TABLE_SIZE)
    n_bins, open_bin, total = by_bin.shape[1], CLOSED, pack_of(0.0)
    for first in range(0, size, WIDTH):
        mass, weight = look_up(entries, first, cells)
        values = as_pack(weight) * as_pack(entries_at(entries, first)[1])
        rows_of(weighted)[first // WIDTH] = values
        store_words(masses, first, mass)
        last = last_bin(entries, first, tables.bins)
        if last == open_bin:
            total += values
        else:
            close_bin(open_bin, total, table)
            add_singly(entries, first, tables.bins, values, table)
            open_bin, total = last if n_strata == 1 else CLOSED, pack_of(0.0)
    close_bin(open_bin, total, table)
    for b in range(n_bins):
        by_bin[0, b] = by_bin[-1, b] = take_sum(table, b)
        totals[0] += by_bin[0, b] * (n_strata == 1)
    for k in range(size if n_strata > 1 else 0):
        totals[at(tables.strata[at(position_in(entries[k]))])] += weighted[k]

    # A zero's residual is minus its fitted value. Start as if all cells were zeros.
    third, fourth, sixth = 0.0, 0.0, 0.0
    for s in range(n_strata):
        rates[s] = variances[s] = 0.0
        if totals[s] > 0:
            own_mass, powers = tables.mass[power, s], tables.mass_powers[power, s]
            for version in range(len(by_bin)):
                shifted = 0.0
                for b in range(n_bins):
                    shifted += own_mass[b] * shifts[version, b]
                for b in range(n_bins):
                    by_bin[version, b] -= totals[s] / shifted * own_mass[b] * shifts[version, b]
            rate = rates[s] = totals[s] / powers[0]
            square = rate * rate
            variances[s] = square * powers[1]
            third -= square * rate * powers[2]
            fourth += square * square * powers[3]
            sixth += square * square * square * powers[4]
    if tables.features.shape[1]:
        _regress_features(entries, weighted, rates, tables, power, by_bin)

    # Then replace the zero's part by the true one, in each cell that has a count.
    if n_strata > 1:
        for k in range(size):
            s = at(tables.strata[at(position_in(entries[k]))])
            variances[s] += weighted[k] * (weighted[k] - 2.0 * masses[k] * rates[s])
            masses[k] *= rates[s]
    factor = rates[0] if n_strata == 1 else 1.0
    seconds = thirds = fourths = sixths = pack_of(0.0)
    for first in range(0, size, WIDTH):
        fitted = as_pack(words_at(masses, first)) * factor
        residual = rows_of(weighted)[first // WIDTH] - fitted
        own, zero = residual * residual, fitted * fitted
        own_cube, zero_cube = own * residual, zero * fitted
        seconds, thirds = seconds + (own - zero), thirds + (own_cube + zero_cube)
        fourths += (own - zero) * (own + zero)
        sixths += (own_cube + zero_cube) * (own_cube - zero_cube)
    third += sum_of(thirds)
    fourth, sixth = fourth + sum_of(fourths), sixth + sum_of(sixths)
    if n_strata == 1:
        variances[0] += sum_of(seconds)
    second = 0.0
    for s in range(n_strata):
        powers = tables.mass_powers[power, s]
        second += variances[s]
        variances[s] = max(variances[s], 0.0) / max(powers[0] - powers[1] / powers[0], 1e-300)
    second = max(second, 1e-100)
    square = second * second
    return ResidualMoments(
        third / (second * math.sqrt(second)), fourth / square, sixth / (square * second)
    )


@inner
def _regress_features(
    entries: Longs, weighted: Floats, rates: Floats, tables: CellTables, power: int, by_bin: Floats
) -> None:
    for j in range(tables.features.shape[1]):
        along = 0.0
        for k in range(len(entries)):
            along += weighted[k] * tables.features[at(position_in(entries[k])), j]
        for s in range(len(rates)):
            along -= rates[s] * tables.feature_sums[power, s, j]
        for version in range(len(by_bin)):
            for b in range(by_bin.shape[1]):
                by_bin[version, b] -= along * tables.feature_slopes[power, j, b]


@routine
def is_constant_within_strata(entries: Longs, tables: CellTables) -> bool:
    """Whether each stratum has one value in all its cells."""
    values, n_cells = np.zeros(len(tables.stratum_sizes), np.float32), 0
    for entry in entries:
        s = at(tables.strata[at(position_in(entry))])
        if values[s] == 0:
            values[s] = count_in(entry)
            n_cells += tables.stratum_sizes[s]
        if values[s] != count_in(entry) or n_cells > len(entries):
            return False
    return True
