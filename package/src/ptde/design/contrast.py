"""What is compared: cells in units and bins, and the units' design. It reads no counts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ptde._compiled.jit import Floats, Longs
from ptde.design.bins import TimeBins, bin_means, comparison_bins, quantile_bins
from ptde.design.clock import Clock
from ptde.design.replication import of_whole_samples
from ptde.errors import InputError, argument, some_of
from ptde.inputs.lineages import Lineage
from ptde.inputs.variables import Variable
from ptde.notices import notify

MOST_UNITS, MOST_COVARIATE_COLUMNS = 5000, 40
_STRATA = 6  # of an amount that splits units; each enters with its own mean
_OFFSET_STRATA = 12  # of an amount within units; each has an effect of its own


class WithinUnits(NamedTuple):
    """Covariates that vary within samples. Their effects are estimated there, as offsets."""

    strata: Longs  # of the cells, which share all of these covariates' levels
    levels: list[Longs]  # for each covariate, its level in each stratum
    inflation: float  # the share that those estimates add to a difference's variance among cells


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
    spans: Floats = np.ones(
        1
    )  # of each tested amount among the units, which its column scales to 1
    groups: Longs = np.zeros(0, np.int64)  # of the units, as a `Clock` numbers them
    within: WithinUnits | None = None

    def against_reference(self, group: int) -> tuple[np.ndarray, Self]:
        """The units of this group and of group 0, and the design of those alone."""
        units = np.flatnonzero((self.groups == 0) | (self.groups == group))
        return units, self._replace(
            blocks=np.unique(self.blocks[units], return_inverse=True)[1],
            covariates=self.covariates[units],
            tested=(self.groups[units, None] == group) * 1.0,
            spans=np.ones(1),
            groups=self.groups[units],
        )


def without_strays(clock: Clock, samples: Variable | None) -> Clock:
    """Where each sample is of one group, leave out its few cells of another."""
    if samples is None:
        return clock
    whole = of_whole_samples(Variable("", clock.groups), samples.values[clock.cells])
    if whole is None or not (n_strays := np.count_nonzero(whole != clock.groups)):
        return clock
    notify(f"{clock.name!r}: left out {n_strays:,} cells whose group is not their sample's.")
    return clock.only(whole == clock.groups)


def build_contrast(
    lineage: Lineage,
    tested: list[Variable] | None,
    samples: Variable | None,
    covariates: list[Variable],
    groups: Longs | None = None,
) -> Contrast:
    """`covariates` follow the matrix's rows, and all else the lineage's cells.

    A sample that spans `groups` has a unit in each, and these are compared within it. With nothing
    `tested`, each group is later compared with the reference.
    """
    cells, covariates = lineage.cells, [covariate.among(lineage.cells) for covariate in covariates]
    groups = np.zeros(len(cells), np.int64) if groups is None else groups
    splitting, varying = [Variable("groups", groups, ())], []
    if samples is None:
        units = crossed(len(cells), [*covariates, *splitting, *(tested or [])])
    else:
        units = crossed(len(cells), [samples, *splitting])
        wholes = [(each, of_whole_samples(each, units)) for each in covariates]
        varying = [each for each, whole in wholes if whole is None]
        covariates = [replace(each, values=whole) for each, whole in wholes if whole is not None]
        if units.max() > samples.values.max():
            covariates.append(samples)
    by_unit = [_of_units(covariate, units) for covariate in covariates]
    groups = np.rint(bin_means(units, groups.astype(float))).astype(np.int64)
    columns, spans = None, np.ones(1)
    if tested:
        tested = [_of_units(variable, units) for variable in tested]
        columns = np.hstack([_columns(variable) for variable in tested])
        spans = np.array([1.0 if each.levels else np.ptp(each.values) for each in tested])
        if not spans.all():
            name = tested[spans.argmin()].name
            raise InputError(f"{name!r} has only one value in the cells that can be compared.")
        _refuse_confounding(some_of([each.name for each in tested]), columns, by_unit, samples)
    elif tested is not None:
        columns = np.equal.outer(groups, np.unique(groups)[1:]) * 1.0

    factors = [covariate for covariate in by_unit if covariate.levels is not None]
    blocked = max(factors, key=lambda factor: factor.values.max(), default=None)
    blocks = np.zeros(units.max() + 1, np.int64) if blocked is None else blocked.values
    others = _independent([c for c in by_unit if c is not blocked], blocks)
    if others.shape[1] > MOST_COVARIATE_COLUMNS:
        raise InputError(
            f"Beside the one with the most groups, the covariates take {others.shape[1]} columns; "
            f"the limit is {MOST_COVARIATE_COLUMNS}. Merge or drop some."
        )
    bins = comparison_bins(lineage.times, len(blocks), len(np.unique(groups)))
    within = _within_units(varying, units, bins, columns) if varying else None
    has_replicates = samples is not None
    return Contrast(
        cells, units, bins, blocks, others, columns, has_replicates, spans, groups, within
    )


def crossed(n_cells: int, variables: Sequence[Variable]) -> Longs:
    """Number the combinations of the variables' labels, or of their amounts' strata."""
    sets = np.zeros(n_cells, np.int64)
    for variable in variables:
        codes = variable.values
        if variable.levels is None:
            codes = quantile_bins(codes, _STRATA)[0]
        sets = pd.factorize(sets * (int(codes.max()) + 1) + codes, sort=True)[0]
        if sets.max() >= MOST_UNITS:
            raise InputError(
                f"{some_of([variable.name for variable in variables])} split the cells into over "
                f"{MOST_UNITS:,} sets, which is the limit."
            )
    return sets


def _within_units(
    covariates: list[Variable], units: Longs, bins: TimeBins, tested: Floats | None
) -> WithinUnits:
    labels = [
        each
        if each.levels
        else Variable(each.name, quantile_bins(each.values, _OFFSET_STRATA)[0], ())
        for each in covariates
    ]
    strata = crossed(len(units), labels)
    levels = [np.rint(bin_means(strata, each.values)).astype(np.int64) for each in labels]
    indicators = np.hstack([np.eye(each.max() + 1)[each] for each in levels])
    n_bins, n_units = len(bins.times), units.max() + 1
    rows = units * n_bins + bins.of_cell
    sizes = sparse.csr_array(
        (np.ones(len(rows)), (rows, strata)), (n_units * n_bins, len(indicators))
    )
    totals, counts = sizes.sum(axis=1), sizes @ indicators
    scatter = (indicators.T * sizes.sum(axis=0)) @ indicators
    scatter -= (counts.T / np.maximum(totals, 1)) @ counts  # within units and bins
    # The estimates' error matters as far as the covariates go with what is tested.
    if tested is None:
        compared = np.tile(bins.centres, n_units)[:, None]
    else:
        compared = tested.repeat(n_bins, axis=0)
    compared = compared - totals @ compared / totals.sum()
    links = counts.T @ compared
    extra = (links * (np.linalg.pinv(scatter, 1e-9, hermitian=True) @ links)).sum(axis=0)
    return WithinUnits(strata, levels, float((extra / (totals @ compared**2)).max()))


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


def _refuse_confounding(
    name: str, tested: Floats, covariates: Sequence[Variable], samples: Variable | None
) -> None:
    def explain(some: Sequence[Variable]) -> bool:
        design = np.column_stack([np.ones(len(tested)), *map(_columns, some)])
        left = tested - design @ np.linalg.lstsq(design, tested)[0]
        return bool(np.linalg.matrix_rank(left, tol=1e-8) < tested.shape[1])

    if not explain(covariates):
        return
    alone = [covariate for covariate in covariates if explain([covariate])]
    fault = f"{name} is confounded with {some_of([each.name for each in alone or covariates])}: "
    if samples is not None and any(each.name == samples.name for each in alone):
        raise InputError(
            fault + "it does not vary within samples, while other terms do. Test it on the cells "
            "of one level of those."
        )
    # Several of a covariate's levels in each group are what individuals look like.
    if nested := [each.name for each in alone if len(each.levels or ()) > tested.shape[1] + 1]:
        raise InputError(
            fault + f"each {nested[0]!r} is in one group. They are then the replicates, however "
            "many libraries or cells each has: give them as ",
            argument("samples"),
            ", and not as a covariate.",
        )
    raise InputError(
        fault + "no data can tell their effects apart. Without the covariate, a difference may be "
        "due to either."
    )
