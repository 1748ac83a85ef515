"""What the tests of conditions, lineages and replicated trends share: from a design to a table."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil

from ptde._compiled.jit import Floats, Longs
from ptde._compiled.workers import Workers
from ptde.design.contrast import Contrast
from ptde.errors import InputError, argument
from ptde.inputs.dataset import Dataset
from ptde.inputs.limits import check_size
from ptde.inputs.types import PerCell, Values
from ptde.inputs.values import counts_decoding, open_dataset
from ptde.matrix.binned import binned_sums
from ptde.matrix.layout import Matrix
from ptde.matrix.scale import Scale
from ptde.matrix.slab import AS_COUNTS, Decoding
from ptde.stats.samples.differences import Differences, differences
from ptde.stats.samples.table import Table
from ptde.stats.status import EXPLAINED, NOT_DETECTED, OK, STATUSES, TOO_FEW_CELLS
from ptde.tools.depth_source import FEWEST_GENES, automatic_depth, depth_mode, given_depth
from ptde.tools.tables import benjamini_hochberg

LOG_2 = math.log(2)
_DEPTH_BITS = 12  # so that the weighted sums of squares are exact, whatever their order
_LEAST_FREEDOM = 0.5


class Compared(NamedTuple):
    """One contrast in all of the matrix's genes."""

    differences: Differences  # of the tested genes only
    tested: np.ndarray  # their positions
    n_detected: Longs
    n_cells: int

    def column(self, values: np.ndarray, missing: float = np.nan) -> np.ndarray:
        """For every gene, from the values of the tested ones."""
        column = np.full(len(self.n_detected), missing)
        column[self.tested] = values
        return column


@dataclass(frozen=True)
class Counts:
    """An open matrix, with each cell's depth."""

    matrix: Matrix
    scale: Scale
    decoding: Decoding
    depth: Floats  # for every row of the matrix; about one in a typical cell
    depth_name: str
    is_relative: bool  # whether a change is measured against most genes
    workers: Workers

    def table(self, contrast: Contrast) -> tuple[Table, Longs]:
        """The sums, and the number of cells in which each gene is detected."""
        shape = (len(contrast.blocks), len(contrast.grid.times), self.matrix.shape[1])
        needed, available = 8 * math.prod(shape), psutil.virtual_memory().available
        if needed > available:
            raise InputError(
                f"The sums of {shape[2]:,} genes in {shape[0]:,} samples or groups take "
                f"{needed / 1e9:.1f} GB of memory, and {available / 1e9:.1f} GB is free."
            )
        fractions, exponents = np.frexp(1.0 / self.depth[contrast.cells])
        weights = np.ldexp(np.rint(np.ldexp(fractions, _DEPTH_BITS)), exponents - _DEPTH_BITS)
        places = contrast.cells, contrast.units, contrast.grid.bins
        binned = binned_sums(self.matrix, self.decoding, *places, weights, self.workers)
        table = Table.of(binned, contrast, 1.0 / weights, self.scale.one_count)
        return table, binned.detected.astype(np.int64)

    def compare(self, contrast: Contrast, min_cells: int) -> Compared:
        """All genes are tested, whichever were asked for, since each learns from the others."""
        table, n_detected = self.table(contrast)
        tested = np.flatnonzero(n_detected >= min_cells)
        if len(tested) == 0:
            raise InputError(
                f"No gene is detected in {min_cells:,} of the {len(contrast.cells):,} cells "
                "compared. Lower ",
                argument("min_cells"),
                ".",
            )
        found = differences(table, tested, contrast, self.is_relative, self.workers)
        if found.freedom < _LEAST_FREEDOM:
            raise InputError(
                "No sample is a replicate of another: times, groups and covariates account for "
                "every one, so nothing shows how much samples vary. Drop a covariate, or add "
                "samples."
            )
        return Compared(found, tested, n_detected, len(contrast.cells))


@contextmanager
def open_counts(
    dataset: Dataset, cells: np.ndarray, depth: PerCell | None, values: Values, workers: Workers
) -> Iterator[Counts]:
    check_size(dataset.matrix.shape, workers.count)
    mode = depth_mode(depth)
    source = given_depth(dataset, depth, cells) if mode == "given" else None
    with open_dataset(dataset, workers, values) as (matrix, found, scale):
        decoding = counts_decoding(dataset, scale)
        if mode == "auto":
            source = automatic_depth(dataset, cells, matrix, found, scale, workers)
        depths = np.ones(len(dataset.cells))
        if source is not None:
            depths[cells] = source.of_cells(cells, None)
        elif decoding.mode == AS_COUNTS:  # keep the user's normalisation
            depths[cells] = decoding.per_unit[cells]
        typical = np.median(depths[cells][depths[cells] > 0])
        depths = np.maximum(depths / typical, 1e-3)
        is_relative = source is not None and np.count_nonzero(found.detected) >= FEWEST_GENES
        name = "none" if source is None else source.name
        yield Counts(matrix, scale, decoding, depths, name, bool(is_relative), workers)


def check_min_cells(min_cells: object) -> None:
    if not isinstance(min_cells, Integral) or min_cells < 1:
        raise InputError(
            argument("min_cells"), f" must be a positive whole number, not {min_cells!r}."
        )


def gene_table(
    dataset: Dataset,
    wanted: np.ndarray,
    log_pvalues: Floats,
    columns: dict[str, np.ndarray | pd.Categorical],
    n_cells: int | Longs,
    n_detected: Longs,
    min_cells: int,
) -> pd.DataFrame:
    """The rows of the `wanted` genes, from arrays over all genes."""
    status = np.select(
        [n_detected == 0, n_detected < min_cells, np.isnan(log_pvalues)],
        [NOT_DETECTED, TOO_FEW_CELLS, EXPLAINED],
        OK,
    )
    pvalues = np.exp(log_pvalues[wanted])
    return pd.DataFrame(
        {
            "pvalue": pvalues,
            "log10_pvalue": log_pvalues[wanted] / math.log(10),
            "qvalue": benjamini_hochberg(pvalues),
            **{name: column[wanted] for name, column in columns.items()},
            "n_cells": n_cells,
            "n_detected": n_detected[wanted],
            "status": pd.Categorical.from_codes(status[wanted], STATUSES),
        },
        index=dataset.genes[wanted].rename("gene"),
    )


def stack_lineages(tables: Sequence[pd.DataFrame], names: Sequence[str]) -> pd.DataFrame:
    stacked = pd.concat(tables)
    codes = np.repeat(np.arange(len(tables)), len(tables[0]))
    stacked.insert(0, "lineage", pd.Categorical.from_codes(codes, names))
    return stacked
