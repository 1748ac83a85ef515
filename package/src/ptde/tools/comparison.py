"""What the tests of conditions, lineages and replicated trends share: from a design to a table."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil

from ptde._compiled.blas import one_blas_thread
from ptde._compiled.jit import Floats, Longs
from ptde._compiled.workers import Workers
from ptde.design.contrast import Contrast
from ptde.design.grid import quantile_bins
from ptde.errors import InputError, argument
from ptde.inputs.counts import where_counts_are
from ptde.inputs.dataset import Dataset
from ptde.inputs.types import Values
from ptde.inputs.values import open_dataset
from ptde.inputs.variables import Variable
from ptde.matrix.binned import binned_sums
from ptde.matrix.layout import Matrix
from ptde.matrix.scale import Scale
from ptde.matrix.slab import AS_COUNTS, Decoding
from ptde.matrix.sums import Sums
from ptde.result import Parameters, Plain
from ptde.stats.depth import cell_depth
from ptde.stats.samples.differences import Differences, differences
from ptde.stats.samples.table import Table
from ptde.stats.status import EXPLAINED, NOT_DETECTED, OK, STATUSES, TOO_FEW_CELLS
from ptde.tools.arguments import Arguments
from ptde.tools.depth_source import FEWEST_GENES, check_proportional, settle_depth
from ptde.tools.recording import record_arguments
from ptde.tools.tables import benjamini_hochberg

LOG_2 = math.log(2)
_DEPTH_BITS = 12  # so that the weighted sums of squares are exact, whatever their order
_LEAST_DEPTH = 1e-3  # of the mean; a cell can have counts and a given depth of zero
_LEAST_FREEDOM = 0.5
_STAGES = 16  # of time, within which a given depth is checked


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
    depth: Floats  # for every row of the matrix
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
        depth = self.depth[contrast.cells]
        depth = np.ldexp(depth, -np.frexp(depth.mean())[1])  # exact, whatever the cells' order
        fractions, exponents = np.frexp(1.0 / np.maximum(depth, _LEAST_DEPTH))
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
    dataset: Dataset, arguments: Arguments, values: Values, workers: Workers
) -> Iterator[Counts]:
    cells, source = arguments.cells, arguments.depth
    with one_blas_thread(), open_dataset(dataset, workers, values) as (matrix, found, scale):
        if scale.as_counts is None:
            raise InputError(
                f"The comparison needs counts, and the matrix {scale.obstacle}. ",
                where_counts_are(dataset.adata),
            )
        decoding, depth = scale.as_counts, np.ones(len(dataset.cells))
        if source is not None:
            source = settle_depth(source, dataset, cells, found, scale)
            sums = Sums(matrix, decoding, cells, workers)
            if source.values is None:
                depth[cells] = cell_depth(sums)
            else:
                depth[cells] = source.values[cells]
                first = arguments.lineages[0]
                stages = quantile_bins(first.times, _STAGES)[0]
                check_proportional(
                    depth[first.cells], Sums(matrix, decoding, first.cells, workers), stages
                )
        elif decoding.mode == AS_COUNTS:  # keep the user's normalisation
            depth[cells] = decoding.per_unit[cells]
        is_relative = source is not None and np.count_nonzero(found.detected) >= FEWEST_GENES
        name = "none" if source is None else source.name
        yield Counts(matrix, scale, decoding, depth, name, bool(is_relative), workers)


def comparison_parameters(
    test: str,
    dataset: Dataset,
    arguments: Arguments,
    counts: Counts,
    covariates: Sequence[Variable],
    n_cells: list[int],
    given: Mapping[str, object],
    details: Mapping[str, Plain],
) -> Parameters:
    """`given` holds the arguments that would repeat the test."""
    units = "cells" if given["samples"] is None else "samples"
    return Parameters(
        test=test,
        **record_arguments(dataset, **given),
        scale=counts.scale.name,
        depth=counts.depth_name,
        covariates=[covariate.name for covariate in covariates],
        covariate_kinds=[covariate.kind for covariate in covariates],
        lineages=[lineage.name for lineage in arguments.lineages],
        n_cells=n_cells,
        n_cells_left_out=[len(dataset.cells) - count for count in n_cells],
        details={"units": units, "min_cells": arguments.min_cells, **details},
    )


def gene_table(
    dataset: Dataset,
    arguments: Arguments,
    log_pvalues: Floats,
    columns: dict[str, np.ndarray | pd.Categorical],
    n_cells: int | Longs,
    n_detected: Longs,
) -> pd.DataFrame:
    """The rows of the genes asked for, from arrays over all genes."""
    wanted = arguments.genes
    status = np.select(
        [n_detected == 0, n_detected < arguments.min_cells, np.isnan(log_pvalues)],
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
