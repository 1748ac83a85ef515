"""From a study and a contrast to every gene's differences, for the tests that compare cells."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from ptde._compiled.jit import Floats, Longs
from ptde.design.contrast import Contrast
from ptde.errors import InputError, argument
from ptde.inputs.counts import where_counts_are
from ptde.inputs.limits import memory_short_of
from ptde.inputs.lineages import Lineage
from ptde.inputs.study import Study
from ptde.stats.curves.least_change import log_pvalue_beyond
from ptde.stats.curves.summaries import BAND_ERRORS
from ptde.stats.samples.differences import Differences, differences
from ptde.stats.samples.scores import Estimates
from ptde.stats.samples.table import Table
from ptde.stats.status import EXPLAINED, NOT_DETECTED, OK, TOO_FEW_CELLS
from ptde.tools.depth import depth_by_row, settle_depth
from ptde.tools.reader import Reader
from ptde.tools.tables import Columns

Design = TypeVar("Design")
LOG_2 = math.log(2)
_COPIES = 8  # of a gene's groups x groups matrix in each window, at the peak of memory
_LEAST_FREEDOM = 0.5  # residual degrees of freedom among samples


class Compared(NamedTuple):
    """One contrast. The methods take values of the tested genes, and give those asked for."""

    study: Study
    differences: Differences
    tested: np.ndarray  # the matrix's columns
    n_detected: Longs  # for every column
    n_cells: int

    def column(self, values: np.ndarray, missing: float = np.nan) -> np.ndarray:
        column = np.full(len(self.n_detected), missing)
        column[self.tested] = values
        return column[self.study.genes]

    def beyond_least_change(self, log_pvalues: Floats, windows: Estimates) -> tuple[Floats, Floats]:
        """The log p-values against `min_fold_change`, and the column `score`."""
        values, errors = (each.reshape(-1, len(self.tested)) for each in windows)
        score = np.maximum((np.abs(values) - BAND_ERRORS * errors).max(axis=0), 0.0) / LOG_2
        least, freedom = self.study.arguments.min_fold_change, self.differences.freedom
        beyond = log_pvalue_beyond(log_pvalues, values, errors, least, len(values), freedom)
        return self.column(beyond), self.column(np.where(np.isnan(beyond), np.nan, score))

    def status_columns(self, log_pvalues: Floats) -> Columns:
        """`log_pvalues` are those of the genes asked for."""
        detected = self.n_detected[self.study.genes]
        status = np.select(
            [detected == 0, detected < self.study.arguments.min_cells, np.isnan(log_pvalues)],
            [NOT_DETECTED, TOO_FEW_CELLS, EXPLAINED],
            OK,
        )
        n_cells = np.full(len(status), self.n_cells)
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


def sum_counts(reader: Reader, contrast: Contrast, lineages: Sequence[Lineage]) -> Table:
    """The table of a contrast, whose cells are from these lineages."""
    _require_counts(reader)
    n_units, n_genes = len(contrast.blocks), len(reader.dataset.genes)
    n_groups = 1 if contrast.tested is None else contrast.tested.shape[1] + 1
    needed = 8 * n_genes * len(contrast.bins.times) * (n_units + _COPIES * n_groups**2)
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
    """All genes are tested, whichever were asked for, since each learns from the others."""
    table, min_cells = sum_counts(reader, contrast, lineages), study.arguments.min_cells
    tested = np.flatnonzero(table.n_detected >= min_cells)
    if len(tested) == 0:
        raise InputError(
            f"No gene is detected in {min_cells:,} of the {len(contrast.cells):,} cells "
            "compared. Lower ",
            argument("min_cells"),
            ".",
        )
    is_relative = study.depth is not None and not study.has_given_depth
    found = differences(table, tested, contrast, is_relative, study.workers)
    if found.freedom < _LEAST_FREEDOM:
        raise InputError(
            "No sample is a replicate of another: times, groups and covariates account for "
            "every one, so nothing shows how much samples vary. Drop a covariate, or add samples."
        )
    return Compared(study, found, tested, table.n_detected, len(contrast.cells))


def _require_counts(reader: Reader) -> None:
    scale = reader.open().scale
    if scale.as_counts is None:
        raise InputError(
            f"Comparing samples or groups needs counts, and the matrix {scale.obstacle}. ",
            where_counts_are(reader.dataset.adata),
        )
