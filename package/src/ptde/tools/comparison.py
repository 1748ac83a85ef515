"""From a study and a contrast to every gene's differences, for the tests that compare cells."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Self, TypeVar

import numpy as np

from ptde._compiled.jit import Floats, Longs
from ptde.design.bins import bin_table
from ptde.design.clock import Clock, bounded
from ptde.design.contrast import Contrast
from ptde.design.replication import WITHOUT_REPLICATES
from ptde.errors import InputError, argument
from ptde.inputs.counts import where_counts_are
from ptde.inputs.limits import memory_short_of
from ptde.inputs.lineages import Lineage
from ptde.inputs.study import Study
from ptde.notices import notify
from ptde.result import Plain
from ptde.stats.curves.least_change import log_pvalue_beyond
from ptde.stats.curves.summaries import BAND_ERRORS
from ptde.stats.samples.clock import clock_corrections
from ptde.stats.samples.differences import Differences, Fitter
from ptde.stats.samples.gls import information_on_samples
from ptde.stats.samples.scores import Estimates
from ptde.stats.samples.table import Table
from ptde.stats.status import EXPLAINED, NOT_DETECTED, OK, TOO_FEW_CELLS
from ptde.tools.depth import depth_by_row, settle_depth
from ptde.tools.reader import Reader
from ptde.tools.tables import Columns

Design = TypeVar("Design")
LOG_2 = math.log(2)
_COPIES = 8  # of a gene's groups x groups matrix in each window, at the peak of memory
_LEAST_INFORMATION = 0.015  # on the variance among samples: about second samples of three cells
# A move of the clock is exact only up to the bins' width, so one above this is fitted again.
_LARGE_MOVE, _MOST_MOVES = 0.06, 3
_NOTABLE_MOVE = 0.02  # of the clock, on average over a group's cells


class Compared(NamedTuple):
    """One contrast. The methods take values of the tested genes, and give those asked for."""

    study: Study
    differences: Differences
    tested: np.ndarray  # the matrix's columns
    n_detected: Longs  # for every column
    n_cells: Sequence[int]  # of each comparison, if the values hold several in turn

    @classmethod
    def of(cls, study: Study, fitter: Fitter, found: Differences, n_cells: Sequence[int]) -> Self:
        return cls(study, found, fitter.genes, fitter.table.n_detected, n_cells)

    def column(self, values: np.ndarray, missing: float = np.nan) -> np.ndarray:
        column = np.full((len(self.n_cells), len(self.n_detected)), missing)
        column[:, self.tested] = values.reshape(len(column), -1)
        return column.take(self.study.genes, axis=1).ravel()

    def beyond_least_change(self, log_pvalues: Floats, windows: Estimates) -> tuple[Floats, Floats]:
        """The log p-values against `min_fold_change`, and the column `score`."""
        values, errors = (each.reshape(-1, len(log_pvalues)) for each in windows)
        score = np.maximum((np.abs(values) - BAND_ERRORS * errors).max(axis=0), 0.0) / LOG_2
        least, freedom = self.study.arguments.min_fold_change, self.differences.freedom
        beyond = log_pvalue_beyond(log_pvalues, values, errors, least, len(values), freedom)
        return self.column(beyond), self.column(np.where(np.isnan(beyond), np.nan, score))

    def status_columns(self, log_pvalues: Floats) -> Columns:
        """`log_pvalues` are those of the genes asked for."""
        detected = np.tile(self.n_detected[self.study.genes], len(self.n_cells))
        status = np.select(
            [detected == 0, detected < self.study.arguments.min_cells, np.isnan(log_pvalues)],
            [NOT_DETECTED, TOO_FEW_CELLS, EXPLAINED],
            OK,
        )
        n_cells = np.repeat(self.n_cells, len(self.study.genes))
        return {"n_cells": n_cells, "n_detected": detected, "status": status}


def with_depth(
    study: Study, reader: Reader, design: Callable[[Study], Design]
) -> tuple[Study, Design]:
    """The study with its depth settled, and its design.

    The design comes first, so that one that cannot be tested is refused before any slow pass.
    """
    designed, study = design(study), on_one_scale(study, reader)
    return study, design(study) if study.has_empty_cells else designed


def on_one_scale(study: Study, reader: Reader) -> Study:
    """With a depth that can be compared between its lineages."""
    _require_counts(reader)
    if study.depth is None:
        return study
    return settle_depth(study, reader, study.lineages, on_one_scale=True)


def sum_counts(
    reader: Reader, contrast: Contrast, lineages: Sequence[Lineage], one_by_one: bool = False
) -> Table:
    """The table of a contrast, whose cells are from these lineages."""
    _require_counts(reader)
    n_units, n_genes = len(contrast.blocks), len(reader.dataset.genes)
    n_groups = 1 if contrast.tested is None else contrast.tested.shape[1] + 1
    # Groups that are compared one by one keep each unit's information instead.
    fitted = _COPIES * (n_units if one_by_one else n_groups**2)
    n_strata = 0 if contrast.within is None else contrast.within.strata.max() + 1
    needed = 8 * n_genes * (len(contrast.bins.times) * (n_units + fitted) + 3 * n_strata)
    if (available := memory_short_of(needed)) is not None:
        raise InputError(
            f"Comparing {n_genes:,} genes in {n_units:,} samples or sets of cells needs about "
            f"{needed / 1e9:.1f} GB of memory, and {available / 1e9:.1f} GB is free. Use fewer "
            "groups, or a matrix without the rarest genes."
        )
    depth = depth_by_row(reader, lineages)[contrast.cells]
    return Table.of(reader.sums(contrast.cells), contrast, depth, reader.open().scale.one_count)


def compare(
    study: Study, reader: Reader, contrast: Contrast, lineages: Sequence[Lineage]
) -> Compared:
    """On the times as they are."""
    return compare_fitted(study, prepare_fit(study, reader, contrast, lineages), lineages[0].name)


def compare_fitted(study: Study, fitter: Fitter, name: str) -> Compared:
    if lacks_replicates(fitter, fitter.contrast):
        raise InputError(
            "No sample is a replicate of another: times, groups and covariates account for all but "
            "a few cells of every one. ",
            WITHOUT_REPLICATES,
        )
    found = fitter.differences(study.workers)
    notify_of_rival(name, found.rivals[0])
    return Compared.of(study, fitter, found, [len(fitter.contrast.cells)])


def lacks_replicates(
    fitter: Fitter, contrast: Contrast, units: np.ndarray | slice = slice(None)
) -> bool:
    """`contrast` is the design of these `units` of the fitter's."""
    sizes = fitter.table.sizes[units, :, 0]
    return contrast.has_replicates and information_on_samples(sizes, contrast) < _LEAST_INFORMATION


def notify_of_rival(name: str, rival: float) -> None:
    if rival:
        notify(
            f"{name!r}: no clear majority of genes is unchanged. Those with a log2 fold change "
            f"near {rival / LOG_2:.2g} are about as many as those near 0, and if they are the "
            "unchanged ones, the answer is inverted. Size factors from genes known to be stable, "
            "given as depth, would settle it."
        )


def prepare_fit(
    study: Study, reader: Reader, contrast: Contrast, lineages: Sequence[Lineage]
) -> Fitter:
    """All genes are tested, whichever were asked for, since each learns from the others."""
    table = sum_counts(reader, contrast, lineages, study.arguments.pairwise)
    tested = np.flatnonzero(table.n_detected >= (min_cells := study.arguments.min_cells))
    if len(tested) == 0:
        raise InputError(
            f"No gene is detected in {min_cells:,} of the {len(contrast.cells):,} cells "
            "compared. Lower ",
            argument("min_cells"),
            ".",
        )
    return Fitter(table, tested, contrast, study.depth is not None and not study.has_given_depth)


def on_matched_times(
    study: Study,
    reader: Reader,
    lineages: Sequence[Lineage],
    clock: Clock,
    contrast: Contrast,
    arrange: Callable[[Clock], Contrast],
) -> tuple[Clock, Fitter]:
    """Move the clock to where the genes agree. `arrange` gives `contrast` for any other clock."""
    fitter, first = prepare_fit(study, reader, contrast, lineages), clock
    may_move = study.arguments.match_times and not clock.has_time_points
    for _ in range(_MOST_MOVES if may_move else 0):
        compared = clock.only(clock.places_of(contrast.cells))
        mean_of = partial(_by_group_and_bin, contrast, depth_by_row(reader, lineages))
        other = compared.unstretched if clock is first else None
        found = clock_corrections(
            fitter.table,
            contrast.groups,
            mean_of(bounded(compared.times)),
            clock.anchor,
            contrast.has_replicates,
            None if other is None else mean_of(bounded(other)),
        )
        if not found.any():
            break
        corrections = np.pad(found, ((0, len(clock.group_names) - len(found)), (0, 0)))
        previous, clock = clock, clock.moved(corrections)
        contrast = arrange(clock)
        fitter = prepare_fit(study, reader, contrast, lineages)
        if _mean_moves(previous, clock).max() < _LARGE_MOVE:
            break
    if len(moved := np.flatnonzero(_mean_moves(first, clock) > _NOTABLE_MOVE)):
        own, matched = (each[2] for each in clock.match_of(moved[0]))
        notify(
            f"{clock.name!r}: most genes agree that {clock.group_names[moved[0]]!r} at {own:.3g} "
            f"matches {clock.group_names[clock.anchor]!r} at {matched:.3g}"
            + (f", and on moves of {len(moved) - 1} more groups" if len(moved) > 1 else "")
            + ", so they are compared there. Turn off the matching of times to keep them as given."
        )
    return clock, fitter


def _by_group_and_bin(contrast: Contrast, depth: Floats, values: Floats) -> Floats:
    """The means of the contrast's cells' values, weighted by depth as the counts are."""
    bins, depth = contrast.bins, depth[contrast.cells]
    table = partial(bin_table, contrast.groups[contrast.units], bins.of_cell, len(bins.times))
    return table(depth * values) / np.maximum(table(depth), 1e-300)


def _mean_moves(before: Clock, after: Clock) -> Floats:
    moves = np.bincount(before.groups, np.abs(after.times - before.times))
    return moves / np.maximum(np.bincount(before.groups), 1)


def clock_record(matches: Sequence[tuple[Clock, int]]) -> Plain:
    """For each of these groups, some of its times and the anchor's that they were compared with."""
    times = [clock.match_of(group) for clock, group in matches]
    return {
        "comparison": [clock.name for clock, _ in matches],
        "group": [clock.group_names[group] for clock, group in matches],
        "anchor": [clock.group_names[clock.anchor] for clock, _ in matches],
        "times": [own.tolist() for own, _ in times],
        "anchor_times": [matched.tolist() for _, matched in times],
    }


def not_compared(study: Study, template: Columns, status: int) -> Columns:
    """The columns of `template` for a group or a pair that could not be compared."""
    n_genes = len(study.genes)
    blank: Columns = {name: np.full(n_genes, np.nan) for name in template}
    counts = {"n_cells": 0, "n_detected": 0, "status": status}
    return blank | {name: np.full(n_genes, value) for name, value in counts.items()}


def _require_counts(reader: Reader) -> None:
    scale = reader.open().scale
    if scale.as_counts is None:
        raise InputError(
            f"Comparing samples or groups needs counts, and the matrix {scale.obstacle}. ",
            where_counts_are(reader.dataset.adata),
        )
