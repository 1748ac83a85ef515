"""The statistic: each gene's curve along pseudotime, its error, and its summaries."""

from typing import NamedTuple

import numpy as np

from ptde._compiled.intrinsics import borrowed
from ptde._compiled.jit import Floats, kernel
from ptde._compiled.packs import (
    WIDTH,
    exp,
    lane,
    least,
    log,
    most,
    new_rows,
    pack_of,
    rows_of,
    sqrt,
    where,
)
from ptde.design.order import CellOrder
from ptde.matrix.blocks import Block
from ptde.stats.curves.binning import Scratch, add_up, fit_noise, fit_strata
from ptde.stats.curves.grid import Grid, make_grid
from ptde.stats.curves.smoothing import Bins, smooth
from ptde.stats.curves.summaries import course_of_change, sizes_of_change, supported_score

_START_PRIOR = 0.5  # counts added to a bin for the first guess, so that zero has a logarithm
_EMPTY_POINT = 0.25  # the count assumed at an unsmoothed time point that has none
# Fold changes add the mean of this many counts over the lineage, so that zero gives a number.
_FLOOR_COUNTS = 5.0
_LARGEST_ERROR = 10.0  # where there are no counts, so that the band stays finite
_N_SUMMARIES = 8  # the fields of `CurveOutputs` from `is_signed` on


class CurveOutputs(NamedTuple):
    expression: np.ndarray  # genes x times, on a linear scale
    error: np.ndarray  # the standard error of its logarithm; if `is_signed`, of itself
    is_signed: np.ndarray  # the gene has negative values
    log2_fold_change: Floats
    log2_range: Floats
    score: Floats
    peak: Floats
    onset: Floats
    freedom: Floats  # the curve's effective degrees of freedom
    shape: np.ndarray  # an index into SHAPES


class Curves:
    """The statistic for one order of cells. Call it on a block.

    If `log_factor` is not 0, the curves are means of expm1(value * log_factor). With
    `has_unknown_unit`, neither 1 nor a gene's lowest value is a molecule, as in reads or FPKM.
    """

    def __init__(
        self, order: CellOrder, log_factor: float = 0.0, has_unknown_unit: bool = False
    ) -> None:
        self._grid, self._log_factor = make_grid(order), log_factor
        self._has_unknown_unit = has_unknown_unit
        self.times = self._grid.times

    def __call__(self, block: Block) -> CurveOutputs:
        if self._log_factor:
            with np.errstate(all="ignore"):  # the gaps between genes hold anything
                linear = block.values[: block.ends[-1] + WIDTH] * self._log_factor
                block = block._replace(values=np.expm1(linear, out=linear))
        size = len(block.genes)
        curves = np.empty((2, size, len(self.times)), np.float32)
        summaries = np.empty((-(-size // WIDTH), _N_SUMMARIES, WIDTH))
        scratch = Scratch.for_grid(self._grid)
        _fit_genes(block, self._grid, scratch, self._has_unknown_unit, curves, summaries)
        by_summary = summaries.transpose(1, 0, 2).reshape(_N_SUMMARIES, -1)
        is_signed, *numbers, shape = by_summary[:, :size]
        found = CurveOutputs._make([*curves, is_signed > 0, *numbers, shape.astype(np.int8)])
        score = supported_score(found.score, block.ends - block.starts)
        return found._replace(score=np.where(found.is_signed, found.score, score))


@kernel
def _fit_genes(
    block: Block,
    grid: Grid,
    scratch: Scratch,
    has_unknown_unit: bool,
    curves: np.ndarray,
    summaries: Floats,
) -> None:
    block, grid, scratch = borrowed(block), borrowed(grid), borrowed(scratch)
    n_bins, n_cells = len(grid.times), len(grid.bins)
    is_counts = len(block.values) == 0 and not has_unknown_unit
    sums, found = rows_of(scratch.sums), rows_of(summaries)
    exposure, offset, counts, expected = new_rows(), new_rows(), new_rows(), new_rows()
    dispersion, curve, error = new_rows(), new_rows(), new_rows()
    for pack in range(len(summaries)):
        first = pack * WIDTH
        add_up(block, first, grid, scratch, has_unknown_unit)
        explained = fit_strata(grid, scratch, exposure, offset)
        if grid.counts.shape[1] > 1:
            add_up(block, first, grid, scratch, has_unknown_unit)  # for squares net of the strata
        one_count = fit_noise(
            grid, scratch, exposure, explained, is_counts, has_unknown_unit, dispersion
        )

        is_signed, level = rows_of(scratch.lowest)[0] < 0, pack_of(0.0)
        for b in range(n_bins):
            level += sums[b] * (1.0 / n_cells)
        for b in range(n_bins):
            centred = sums[b] - offset[b] - level * exposure[b]
            counts[b] = where(is_signed, centred, sums[b]) / one_count
            expected[b] = exposure[b] * where(is_signed, 1.0, most(level / one_count, 1e-9))
            prior = _START_PRIOR if grid.is_smoothed else 0.0
            count = most(counts[b] + prior, _EMPTY_POINT)
            curve[b] = where(is_signed, counts[b] / expected[b], log(count / (expected[b] + prior)))
            error[b] = where(is_signed, 1.0 / expected[b], 1.0 / count + dispersion[b])
        freedom = pack_of(n_bins)
        if grid.is_smoothed:
            freedom = smooth(
                Bins(counts, expected, dispersion, is_signed), grid.steps, curve, error
            )

        for b in range(n_bins):
            curve[b] = where(is_signed, level + one_count * curve[b], level * exp(curve[b]))
            error[b] = least(sqrt(error[b] * grid.confounding), _LARGEST_ERROR) * where(
                is_signed, one_count, 1.0
            )
        for own in range(WIDTH):
            for b in range(n_bins if first + own < len(block.genes) else 0):
                curves[0, first + own, b] = lane(curve[b], own)
                curves[1, first + own, b] = lane(error[b], own)
        row, floor = _N_SUMMARIES * pack, one_count * (_FLOOR_COUNTS / n_cells)
        found[row], found[row + 6] = is_signed, freedom
        found[row + 1], found[row + 2], found[row + 3] = sizes_of_change(
            curve, error, n_bins, floor, is_signed
        )
        found[row + 4], found[row + 5], found[row + 7] = course_of_change(curve, grid)
