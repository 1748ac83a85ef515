"""Chosen genes' curves for a plot or a grouping: fitted, read from a table, or each sample's."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ptde._compiled.jit import Floats
from ptde.design.contrast import build_contrast
from ptde.errors import InputError, some_of
from ptde.inputs.dataset import Dataset
from ptde.inputs.lineages import Lineage, cells_of
from ptde.inputs.study import Study
from ptde.notices import collect_notices
from ptde.tools.analysis import fit_lineages
from ptde.tools.comparison import on_one_scale, sum_counts
from ptde.tools.depth import depth_by_row
from ptde.tools.reader import Reader
from ptde.tools.view import has_every_gene, rows_of_lineage

_FEWEST_CELLS = 3.0  # near a time, for a sample to be drawn there


class CurveSet(NamedTuple):
    """On the matrix's own scale. All but `times` are genes x times."""

    times: Floats
    expression: Floats
    band: tuple[Floats, Floats] | None


def find_curves(
    study: Study,
    lineages: list[Lineage],
    genes: NDArray[np.intp],
    trends: pd.DataFrame | None,
    depths: Floats | None = None,
) -> list[CurveSet]:
    """For each lineage: from `trends`, or else fitted.

    A fitted curve is at the mean depth of its own cells or, given all `depths`, at a depth of 1.
    """
    if trends is not None:
        return [_read_curves(study.dataset, trends, each.name, genes) for each in lineages]
    with collect_notices(quiet=True), Reader(study) as reader:
        _, fits = fit_lineages(replace(study, lineages=lineages, genes=genes), reader, test=False)
    curves = [fit.trends for fit in fits]
    if depths is not None:
        curves = [
            replace(each, multiplier=each.multiplier / depths[lineage.cells].mean())
            for each, lineage in zip(curves, lineages, strict=True)
        ]
    return [CurveSet(each.times, each.expression(), each.band()) for each in curves]


def sample_curves(
    study: Study, lineages: list[Lineage], genes: NDArray[np.intp]
) -> list[tuple[Floats, Floats]]:
    """For each lineage: times, and samples x times x genes means at the mean depth of all.

    A mean is NaN where its sample lacks cells.
    """
    assert study.samples is not None
    curves = []
    with collect_notices(quiet=True), Reader(study) as reader:
        lineages = on_one_scale(replace(study, lineages=lineages), reader).lineages
        depth = depth_by_row(reader, lineages)
        for lineage in lineages:
            contrast = build_contrast(lineage, None, study.samples.among(lineage.cells), [])
            table, kernel = sum_counts(reader, contrast, lineages), contrast.bins.kernel()
            # The table's depths have a scale of their own, and lineages must share one.
            total = depth[lineage.cells].sum() / depth[cells_of(lineages)].mean()
            depths = table.depths * (total / table.depths.sum())
            means = (kernel @ table.genes(genes).sums) / (kernel @ depths)
            is_covered = (table.sizes > 0) & (kernel @ table.sizes >= _FEWEST_CELLS)
            curves.append((contrast.bins.times, np.where(is_covered, means, np.nan)))
    return curves


def _read_curves(
    dataset: Dataset, table: pd.DataFrame, lineage: str, genes: NDArray[np.intp]
) -> CurveSet:
    """From a tidy table, which holds each gene's whole curve in turn, at the same times."""
    table = rows_of_lineage(table, lineage)
    times = table["pseudotime"].unique()
    repeated = np.tile(times, len(table) // max(len(times), 1))
    if table.empty or not np.array_equal(table["pseudotime"], repeated):
        raise InputError("`trends` must hold whole curves, in the order that `ptde.trends` gives.")
    names, rows = pd.Index(table["gene"].iloc[:: len(times)]).astype(str), genes
    if not has_every_gene(dataset, names):
        single = pd.Series(np.arange(len(names)), names)[~names.duplicated(keep=False)]
        wanted = dataset.genes[genes].astype(str)
        if len(lacking := wanted.difference(single.index)):
            raise InputError(f"`trends` lacks, or repeats, {some_of(lacking)}.")
        rows = single[wanted].to_numpy()

    def wide(column: str) -> Floats:
        return table[column].to_numpy(np.float64).reshape(-1, len(times))[rows]

    band = (wide("lower"), wide("upper")) if {"lower", "upper"} <= set(table) else None
    return CurveSet(times, wide("expression"), band)
