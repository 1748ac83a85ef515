"""Each cell's depth, settled by the same rules for every test."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ptde._compiled.jit import Floats
from ptde.design.bins import count_trend_bins, quantile_bins
from ptde.design.strata import group_means
from ptde.errors import InputError, argument, setting
from ptde.inputs.lineages import Lineage, cells_of
from ptde.inputs.study import Study
from ptde.inputs.variables import DepthSource, find_depth
from ptde.matrix.slab import AS_COUNTS
from ptde.notices import notify
from ptde.tools.reader import Reader

_FEWEST_GENES = 50  # expressed; with fewer, a few changing genes can pass for "most genes"
_TOTAL_KEYS = ("total_counts", "n_counts", "nCount_RNA")
# Past this many times the median depth, a cell's own noise passes for its neighbours' composition.
_GIANT = 75
_GIANTS_SHARE = 0.1  # of all depth, below which they do no harm
# Limits on the slope of relative totals on a relative given depth, which should be 1. A few genes
# can follow cell size more steeply than all do, and noise in a depth flattens the slope.
_STEEPEST, _STEEPEST_FOR_FEW_GENES, _FLATTEST, _UNRELATED = 1.4, 3.0, 0.8, 0.1
_EVIDENCE = 4.0  # standard errors past those limits


def settle_depth(
    study: Study, reader: Reader, lineages: list[Lineage], on_one_scale: bool = False
) -> Study:
    """The study of these lineages, with each cell's depth and without the empty cells.

    It refuses a depth that would make flat genes seem to change. Unless they must be
    `on_one_scale`, no lineage's depth depends on another's cells.
    """
    cells = cells_of(lineages)
    source = _usable_source(study, reader, cells)
    by_row = source.values
    if by_row is None and on_one_scale:
        by_row = np.zeros(len(study.dataset.cells))
        by_row[cells] = reader.depth(cells)
    settled, has_empty_cells = [], False
    for lineage in lineages:
        depth = reader.depth(lineage.cells) if by_row is None else by_row[lineage.cells]
        if not depth.all():
            lineage, depth = _without(lineage, depth == 0), depth[depth > 0]
            has_empty_cells = True
        if source.values is not None:
            _check_proportional(depth, reader, lineage)
        _refuse_giant_cells(depth)
        settled.append(replace(lineage, depth=depth))
    return replace(study, lineages=settled, depth=source, has_empty_cells=has_empty_cells)


def depth_by_row(reader: Reader, lineages: Sequence[Lineage]) -> Floats:
    """The lineages' settled depth, for every row of the matrix.

    Where depth is ignored, this is the user's own normalisation, so that sums keep it.
    """
    decoding = reader.counts_decoding()
    if lineages[0].depth is None and decoding.mode == AS_COUNTS:
        return decoding.per_unit
    depth = np.ones(len(reader.dataset.cells))
    for lineage in lineages:
        depth[lineage.cells] = 1.0 if lineage.depth is None else lineage.depth
    return depth


def is_tested_on_roots(reader: Reader) -> bool:
    """How roots follow depth is learnt from the genes, so there must be enough of them."""
    _, found, scale = reader.open()
    return bool(scale.is_amplified and np.count_nonzero(found.detected) >= _FEWEST_GENES)


def depth_of_all_cells(study: Study) -> Floats:
    """As given or as read from the matrix, without the checks of `settle_depth`."""
    if study.depth is not None and study.depth.values is not None:
        return study.depth.values
    cells = np.arange(len(study.dataset.cells))
    with Reader(study) as reader:
        total = _usable_source(study, reader, cells).values
        return reader.depth(cells) if total is None else total


def _usable_source(study: Study, reader: Reader, cells: np.ndarray) -> DepthSource:
    """The study's own, or a total in obs if the matrix has too few genes to tell depth."""
    assert study.depth is not None
    reader.counts_decoding()  # values that give no counts are refused, whatever the depth
    dataset, (_, found, scale) = study.dataset, reader.open()
    expressed = np.count_nonzero(found.detected)
    if study.has_given_depth or expressed >= _FEWEST_GENES:
        return study.depth
    obstacle = f"has only {expressed} expressed genes, where {_FEWEST_GENES} are needed"
    obs = dataset.obs
    for key in _TOTAL_KEYS if scale.keeps_depth else ():
        if key in obs and _is_total(obs[key]) and (total := find_depth(dataset, key, cells)):
            notify(f"Using obs[{key!r}] as depth, because the matrix {obstacle}.")
            return total
    raise InputError(
        f"Cannot read sequencing depth from this matrix, because it {obstacle}. Choose a ",
        argument("layer"),
        " with the counts of all genes, give each cell's total as ",
        argument("depth"),
        ", or use ",
        setting("depth", None),
        " for the unadjusted test.",
    )


def _is_total(column: pd.Series) -> bool:
    """A total that was taken after normalising is the same in all cells, and says nothing."""
    return column.dtype.kind in "iuf" and bool(column.std() > 1e-3 * abs(column.mean()))


def _without(lineage: Lineage, is_empty: np.ndarray) -> Lineage:
    """A cell with no counts says nothing of any gene."""
    lineage = lineage.only(~is_empty)
    if not lineage.can_be_tested:
        raise InputError(f"Lineage {lineage.name!r} has too few cells with counts to test.")
    notify(f"Lineage {lineage.name!r}: left out {is_empty.sum():,} cells that have no counts.")
    return lineage


def _refuse_giant_cells(depth: Floats) -> None:
    if np.count_nonzero(_GIANT * depth < depth.max()) < len(depth) / 2:  # this spares the median
        return
    giants = depth[depth > _GIANT * np.median(depth)]
    if giants.sum() > _GIANTS_SHARE * depth.sum():
        raise InputError(
            f"{len(giants):,} cells are over {_GIANT} times as deep as the median cell, and would "
            "make flat genes seem to change. Filter the cells by their total counts: these may be "
            "clumps, or the others empty droplets."
        )


def _check_proportional(depth: Floats, reader: Reader, lineage: Lineage) -> None:
    """Refuse a given depth that the totals plainly do not follow among cells of one time, between
    which no true change in all genes can lie."""
    bins = quantile_bins(lineage.times, count_trend_bins(len(depth)))[0]

    def relative(values: Floats) -> Floats:
        means = group_means(values, bins)
        return (values - means) / np.maximum(means, 1e-300)

    x, y = relative(depth), relative(reader.totals[lineage.cells])
    if x.std() < 1e-6 or not y.any():
        return
    slope = (x @ y) / (x @ x)
    margin = _EVIDENCE * np.linalg.norm(x * (y - slope * x)) / (x @ x)
    # Noise in the depth flattens the slope; the regression the other way bounds it from above.
    steepest = (y @ y) / max(float(x @ y), 1e-300)
    most = _STEEPEST if len(reader.dataset.genes) >= _FEWEST_GENES else _STEEPEST_FOR_FEW_GENES
    if slope - margin > most or steepest + margin < _FLATTEST or slope + margin < _UNRELATED:
        raise InputError(
            "The counts are not proportional to ",
            argument("depth"),
            f": a cell with 10% more of it has {slope / 10:.0%} more counts. Give totals or size "
            "factors of these very values, not logarithms, ranks or numbers of genes. Or use ",
            setting("depth", "auto"),
            ".",
        )
