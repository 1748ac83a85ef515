"""Build a lineage's design from its pseudotime, depth and covariates."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ptde._compiled.jit import Floats, Longs
from ptde.design.order import CellOrder
from ptde.design.strata import (
    MOST_TIME_POINTS,
    Ranked,
    group_means,
    spline_features,
    stratify,
    uniforms,
)
from ptde.design.timeline import Timeline, make_timeline
from ptde.errors import InputError, Wording, some_of
from ptde.inputs.lineages import FEWEST_CELLS, Lineage
from ptde.inputs.variables import Variable
from ptde.notices import notify

_SMALLEST_GROUP = 3
_SPARED = 0.02  # the share of cells that may be lost to conditioning on each value of an amount
# The share of pseudotime's variance that covariates must leave, and that which gets a notice.
_LEAST_LEFT, _LITTLE_LEFT = 0.01, 0.1


class Arrangement(NamedTuple):
    order: CellOrder
    timeline: Timeline


class Adjustment:
    """A lineage's cells, grouped by the covariates. Making one checks that a test is possible.

    `compared` is the lineage without the cells whose group leaves nothing to compare them with.
    """

    def __init__(
        self, lineage: Lineage, covariates: Sequence[Variable], hashes: np.ndarray
    ) -> None:
        self.lineage, self.compared = lineage.name, lineage
        cells, times = lineage.cells, lineage.times
        covariates = _with_amounts_as_labels(covariates, cells)
        categorical = [covariate for covariate in covariates if covariate.is_categorical]
        if categorical:
            keep = self._informative_cells(cells, times, categorical)
            cells, times = cells[keep], times[keep]
            self.compared = replace(lineage, cells=cells, times=times)
        if covariates:  # in the order of their names' hashes, no sum depends on the order of rows
            order = hashes[cells].argsort()
            cells, times = cells[order], times[order]
        self.cells, self.times, self.hashes = cells, times, hashes[cells]
        self.groups = _groups(cells, categorical)
        # Reversing time must not change a result. So it is made to run from the cell with the
        # least hash to that with the next.
        first = times[self.hashes.argmin()]
        others = np.where(times != first, self.hashes, np.iinfo(np.uint64).max)
        self._is_reversed = first > times[others.argmin()]
        self.time = Ranked(-times if self._is_reversed else times, self.hashes, 1)
        self.continuous: list[Ranked] = []
        for covariate in covariates:
            if not covariate.is_categorical:
                self.continuous.append(self._ranked(covariate.name, covariate.values[cells]))

    @property
    def has_few_times(self) -> bool:
        return len(self.time.sizes) <= MOST_TIME_POINTS

    def arrange(self) -> Arrangement:
        """Put the cells in order of their rank in time among like cells."""
        n, ranks = len(self.cells), self.time.ranks
        if self.continuous or self.groups.any():
            found = stratify(self.time, self.groups, self.continuous, uniforms(self.hashes, 2))
            self._warn_if_little_is_left(found.strata)
            order, tie_sizes = found.ranks.argsort(), found.tie_sizes
            strata = found.strata[order].astype(np.int32)
        else:
            order, strata = self.time.order, np.zeros(n, np.int32)
            tie_sizes = self.time.sizes if self.has_few_times else np.ones(n, np.int64)
        ranks = ranks[order]
        features = np.ascontiguousarray(spline_features(self.continuous, n).T[order])
        return Arrangement(
            CellOrder(
                self.cells[order].astype(np.int32),
                self.times[order],
                1.0 - ranks if self._is_reversed else ranks,
                strata,
                tie_sizes,
            ),
            make_timeline(ranks, strata, features, self.hashes[order]),
        )

    def _warn_if_little_is_left(self, strata: Longs) -> None:
        ranks = self.time.ranks
        left = np.sum((ranks - group_means(ranks, strata)) ** 2) / (ranks.var() * len(ranks))
        if left < _LITTLE_LEFT:
            notify(
                f"Lineage {self.lineage!r}: cells that are alike in what is adjusted for hold only "
                f"{left:.1%} of the variation in pseudotime. The test has little power, so finding "
                "no genes would not show that none change."
            )

    def _ranked(self, name: str, values: Floats) -> Ranked:
        covariate = Ranked(values, self.hashes, 3 + len(self.continuous))
        if not _varies_among_neighbours(self.time.ranks[covariate.order]):
            raise self._nothing_left([name])
        return covariate

    def _informative_cells(
        self, cells: np.ndarray, times: Floats, categorical: Sequence[Variable]
    ) -> np.ndarray:
        keep = _in_informative_group(_groups(cells, categorical), times)
        if keep.sum() < FEWEST_CELLS:
            alone = [
                covariate
                for covariate in categorical
                if _in_informative_group(_groups(cells, [covariate]), times).sum() < FEWEST_CELLS
            ]
            culprits = alone or categorical
            names = [covariate.name for covariate in culprits]
            if np.bincount(_groups(cells, culprits)).max() < _SMALLEST_GROUP:
                raise InputError(
                    f"In lineage {self.lineage!r}, no {_SMALLEST_GROUP} cells share a value of "
                    f"{some_of(names)}, so none can be compared. Adjust for coarser groups."
                )
            raise self._nothing_left(names)
        names = [covariate.name for covariate in categorical]
        if 2 * _count_stranded(cells, categorical) > len(cells):
            raise InputError(
                f"In lineage {self.lineage!r}, most cells share their value of {some_of(names)} "
                f"with fewer than {_SMALLEST_GROUP - 1} others, so they cannot be compared. Adjust "
                "for coarser groups. If whole numbers are amounts, and not labels, ",
                Wording("convert them with `.astype(float)`.", "give them as --amount."),
            )
        if not keep.all():
            notify(
                f"Lineage {self.lineage!r}: left out {(~keep).sum():,} cells whose group of "
                f"{some_of(names)} has one pseudotime or "
                f"fewer than {_SMALLEST_GROUP} cells."
            )
        return keep

    def _nothing_left(self, names: Sequence[str]) -> InputError:
        subject = some_of(names) if len(names) == 1 else f"the combination of {some_of(names)}"
        return InputError(
            f"In lineage {self.lineage!r}, {subject} determines pseudotime: cells that "
            "share its value hardly differ in time, so nothing is left to test. "
            "Do not adjust for it."
        )


def _varies_among_neighbours(time_ranks: Floats) -> bool:
    """Whether time still varies between neighbours in a covariate, in whose order these are."""
    steps = np.diff(time_ranks)
    n_changes = np.count_nonzero(steps)
    if 2 * n_changes < len(steps):  # tied times: is any of them visited twice?
        return bool(n_changes >= len(np.unique(time_ranks)))
    in_step = 1.02 / len(steps) ** 2  # what a covariate that sorts the cells by time gives
    return bool(np.mean(steps**2) > max(2 * _LEAST_LEFT * time_ranks.var(), in_step))


def _groups(cells: np.ndarray, categorical: Sequence[Variable]) -> Longs:
    """A number for each combination of values, in order of first appearance."""
    groups = np.zeros(len(cells), np.int64)
    for covariate in categorical:
        groups = pd.factorize(groups * len(covariate.values) + covariate.values[cells])[0]
    return groups


def _count_stranded(cells: np.ndarray, covariates: Sequence[Variable]) -> int:
    """The cells whose combination of labels is too rare for a comparison."""
    sizes = np.bincount(_groups(cells, [each for each in covariates if each.is_categorical]))
    return int(sizes[sizes < _SMALLEST_GROUP].sum())


def _with_amounts_as_labels(covariates: Sequence[Variable], cells: np.ndarray) -> list[Variable]:
    """Condition on each value of an amount that has few, unless crossing it with the labels would
    strand cells. Those with the fewest values are tried first."""
    chosen = list(covariates)
    amounts = [place for place, each in enumerate(chosen) if not each.is_categorical]
    labelled = {place: chosen[place].for_strata(cells) for place in amounts}
    for place in sorted(amounts, key=lambda place: len(labelled[place].levels or ())):
        trial = [*chosen[:place], labelled[place], *chosen[place + 1 :]]
        if labelled[place].is_categorical and (
            _count_stranded(cells, trial) - _count_stranded(cells, chosen) <= _SPARED * len(cells)
        ):
            chosen = trial
    return chosen


def _in_informative_group(groups: Longs, times: Floats) -> np.ndarray:
    sizes = np.bincount(groups)
    some_time = np.empty(len(sizes))
    some_time[groups] = times
    varies = np.bincount(groups, times != some_time[groups]) > 0
    return (varies & (sizes >= _SMALLEST_GROUP))[groups]
