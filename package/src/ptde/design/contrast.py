"""What is compared: cells in units and bins, and the units' design. It reads no counts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats, Longs
from ptde.design.bins import TimeBins, bin_means, comparison_bins, quantile_bins
from ptde.errors import InputError, argument, some_of
from ptde.inputs.lineages import Lineage
from ptde.inputs.variables import Variable

MOST_UNITS, MOST_GROUPS, MOST_COVARIATE_COLUMNS = 5000, 20, 40
_STRATA = 6  # of an amount, where cells are the replicates; each enters with its own mean


class Contrast(NamedTuple):
    """A unit is a set of cells that share a row of the design, such as a sample.

    Each unit's curve is the sum of its block's curve, a curve for each covariate, and a curve for
    each tested column.
    """

    cells: np.ndarray  # rows of the matrix
    units: Longs  # of those cells
    bins: TimeBins
    blocks: Longs  # the units' blocking factor: the covariate with the most levels, else zeros
    covariates: Floats  # units x columns
    tested: Floats | None  # units x columns; None tests for change along time
    has_replicates: bool  # whether units are samples, which have random effects
    span: float = 1.0  # of a tested amount among the units, which its column scales to 1


def build_contrast(
    lineage: Lineage, tested: Variable | None, samples: Variable | None, covariates: list[Variable]
) -> Contrast:
    """`tested` and `samples` follow the lineage's cells, and `covariates` the matrix's rows.

    A sample that spans tested groups has a unit in each.
    """
    cells, covariates = lineage.cells, [covariate.among(lineage.cells) for covariate in covariates]
    splitting = [*covariates] if samples is None else [samples]
    units = _units(len(cells), splitting if tested is None else [*splitting, tested])
    if samples is not None:
        for covariate in covariates:
            if mixed := mixed_samples(samples, covariate, units):
                raise InputError(
                    f"Covariate {covariate.name!r} varies within {some_of(mixed)}. With ",
                    argument("samples"),
                    ", a covariate describes whole samples, as age or batch does.",
                )
    by_unit = [_of_units(covariate, units) for covariate in covariates]
    columns, span = None, 1.0
    if tested is not None:
        tested = _of_units(tested, units)
        columns, span = _columns(tested), 1.0 if tested.levels else float(np.ptp(tested.values))
        _refuse_confounding(tested.name, columns, by_unit)

    factors = [covariate for covariate in by_unit if covariate.levels is not None]
    blocked = max(factors, key=lambda factor: factor.values.max(), default=None)
    blocks = np.zeros(units.max() + 1, np.int64) if blocked is None else blocked.values
    others = _independent([c for c in by_unit if c is not blocked], blocks)
    if others.shape[1] > MOST_COVARIATE_COLUMNS:
        raise InputError(
            f"Beside the one with the most groups, the covariates take {others.shape[1]} columns; "
            f"the limit is {MOST_COVARIATE_COLUMNS}. Merge or drop some."
        )
    bins = comparison_bins(lineage.times, len(blocks))
    return Contrast(cells, units, bins, blocks, others, columns, samples is not None, span)


def mixed_samples(samples: Variable, variable: Variable, units: Longs) -> list[str]:
    """The samples that have a unit in which `variable` is not constant."""
    assert samples.levels is not None
    codes = np.unique(samples.values[variable.varies_within(units)])
    return [samples.levels[code] for code in codes]


def _units(n_cells: int, variables: Sequence[Variable]) -> Longs:
    units = np.zeros(n_cells, np.int64)
    for variable in variables:
        codes = variable.values
        if variable.levels is None:
            codes = quantile_bins(codes, _STRATA)[0]
        units = np.unique(units * (codes.max() + 1) + codes, return_inverse=True)[1]
    if units.max() >= MOST_UNITS:
        raise InputError(
            f"{some_of([variable.name for variable in variables])} split the cells into "
            f"{units.max() + 1:,} sets; the limit is {MOST_UNITS:,}."
        )
    return units


def _of_units(variable: Variable, units: Longs) -> Variable:
    means = bin_means(units, variable.values)
    values = means if variable.levels is None else np.rint(means).astype(np.int64)
    return Variable(variable.name, values, variable.levels)


def _columns(variable: Variable) -> Floats:
    """Indicators of all levels but the first, or an amount in units of its range."""
    if variable.levels is not None:
        return np.equal.outer(variable.values, np.arange(1, len(variable.levels))) * 1.0
    low, high = variable.values.min(), variable.values.max()
    if np.isclose(low, high, rtol=1e-12, atol=0):
        return np.empty((len(variable.values), 0))
    return ((variable.values - low) / (high - low))[:, None]


def _independent(covariates: Sequence[Variable], blocks: Longs) -> Floats:
    """Orthogonal columns that span what the covariates add to the blocks."""
    columns = np.column_stack([np.empty((len(blocks), 0)), *map(_columns, covariates)])
    means = np.zeros((blocks.max() + 1, columns.shape[1]))
    np.add.at(means, blocks, columns / np.bincount(blocks)[blocks, None])
    vectors, lengths, _ = np.linalg.svd(columns - means[blocks], full_matrices=False)
    return vectors[:, lengths > 1e-8]


def _refuse_confounding(name: str, tested: Floats, covariates: Sequence[Variable]) -> None:
    def explain(some: Sequence[Variable]) -> bool:
        design = np.column_stack([np.ones(len(tested)), *map(_columns, some)])
        left = tested - design @ np.linalg.lstsq(design, tested)[0]
        return bool(np.linalg.matrix_rank(left, tol=1e-8) < tested.shape[1])

    if covariates and explain(covariates):
        alone = [covariate.name for covariate in covariates if explain([covariate])]
        raise InputError(
            f"{name!r} is confounded with {some_of(alone or [c.name for c in covariates])}: "
            "no data can tell their effects apart. Drop the covariate, and read a difference as "
            "due to either."
        )
