"""From an open matrix and a contrast to every gene's differences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ptde._compiled.jit import Floats, Longs
from ptde._compiled.workers import Workers
from ptde.design.contrast import Contrast
from ptde.errors import InputError, argument
from ptde.inputs.counts import where_counts_are
from ptde.inputs.limits import memory_short_of
from ptde.matrix.binned import binned_sums
from ptde.matrix.layout import Matrix
from ptde.matrix.scale import Scale
from ptde.matrix.slab import AS_COUNTS, Decoding
from ptde.stats.samples.differences import Differences, differences
from ptde.stats.samples.table import Table
from ptde.tools.depth import Depth
from ptde.tools.reader import Reader

_DEPTH_BITS = 12  # so that the weighted sums of squares are exact, whatever their order
_LEAST_DEPTH = 1e-3  # of the mean; a nearly empty cell must not outweigh all others
_COPIES = 8  # of a gene's groups x groups matrix in each window, at the peak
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
    depth: Floats  # for every row of the matrix
    depth_name: str
    is_relative: bool  # whether a change is measured against most genes
    workers: Workers

    def table(self, contrast: Contrast) -> tuple[Table, Longs]:
        """The sums, and the number of cells in which each gene is detected."""
        n_units, n_genes = len(contrast.blocks), self.matrix.shape[1]
        n_groups = 1 if contrast.tested is None else contrast.tested.shape[1] + 1
        needed = 8 * n_genes * len(contrast.grid.times) * (n_units + _COPIES * n_groups**2)
        if (available := memory_short_of(needed)) is not None:
            raise InputError(
                f"Comparing {n_genes:,} genes in {n_units:,} samples or sets of cells needs about "
                f"{needed / 1e9:.1f} GB of memory, and {available / 1e9:.1f} GB is free. Use fewer "
                "groups, or a matrix without the rarest genes."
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


def decoding_to_compare(reader: Reader) -> Decoding:
    scale = reader.open().scale
    if scale.as_counts is None:
        raise InputError(
            f"Comparing samples or groups needs counts, and the matrix {scale.obstacle}. ",
            where_counts_are(reader.dataset.adata),
        )
    return scale.as_counts


def counts_of(reader: Reader, depth: Depth | None, places: Sequence[int]) -> Counts:
    """For the lineages at these places in `depth`."""
    decoding, (matrix, _, scale) = decoding_to_compare(reader), reader.open()
    if depth is not None:
        values, name = depth.by_row(matrix.shape[0], places), depth.name
        return Counts(matrix, scale, decoding, values, name, not depth.is_given, reader.workers)
    # Keep the user's normalisation.
    values = decoding.per_unit if decoding.mode == AS_COUNTS else np.ones(matrix.shape[0])
    return Counts(matrix, scale, decoding, values, "none", False, reader.workers)
