"""From the user's arguments to each lineage's measurements: check everything, then compute."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, cast

import numpy as np
import pandas as pd

from ptde._compiled.jit import Floats
from ptde._compiled.workers import Workers
from ptde.design.adjustment import Adjustment
from ptde.design.order import CellOrder, in_time_order
from ptde.design.strata import hash_names
from ptde.engine import Measured, Request, Statistic, measure
from ptde.errors import InputError
from ptde.inputs.covariates import find_covariates
from ptde.inputs.dataset import Dataset, select_genes
from ptde.inputs.limits import check_size
from ptde.inputs.lineages import Lineage, find_lineages
from ptde.matrix.layout import Matrix
from ptde.matrix.scale import Scale, find_scale
from ptde.matrix.sources import open_matrix
from ptde.matrix.survey import Survey
from ptde.stats.curves import CurveOutputs, Curves
from ptde.stats.taustar import TauStar, TauStarOutputs
from ptde.tools.depth_source import DepthSource, automatic_depth, depth_mode, given_depth


@dataclass(frozen=True)
class LineageResult:
    name: str
    n_cells: int
    n_strata: int
    times: Floats
    curves: CurveOutputs  # with expression on the matrix's own scale
    tau_star: TauStarOutputs | None  # None unless a test was asked for


@dataclass(frozen=True)
class Analysis:
    genes: pd.Index
    lineages: list[LineageResult]
    has_lineage_column: bool
    depth: str
    covariates: dict[str, str]  # name: kind
    scale: str


@contextmanager
def open_dataset(dataset: Dataset, workers: Workers) -> Iterator[tuple[Matrix, Survey, Scale]]:
    with open_matrix(dataset.matrix, workers) as (matrix, found):
        if found.first_bad_gene is not None:
            raise InputError(
                f"The matrix holds NaN or infinite values, first in gene "
                f"{str(dataset.genes[found.first_bad_gene])!r}."
            )
        yield matrix, found, find_scale(matrix, found, workers)


def analyse(
    dataset: Dataset,
    pseudotime: Any,
    *,
    genes: Any,
    depth: Any,
    covariates: Any,
    weights: Any,
    min_weight: float,
    workers: Workers,
    min_cells: int = 1,
    test: bool = True,
) -> Analysis:
    """Fit each gene's curve in each lineage and, with `test`, test it."""
    if not isinstance(min_cells, Integral) or min_cells < 1:
        raise InputError(f"`min_cells` must be a positive whole number, not {min_cells!r}.")
    check_size(dataset.matrix.shape, workers.count)
    wanted = select_genes(dataset, genes)
    lineages, several = find_lineages(dataset, pseudotime, weights, min_weight)
    is_used = np.zeros(len(dataset.cells), bool)
    for lineage in lineages:
        is_used[lineage.cells] = True
    used = np.flatnonzero(is_used)
    others = find_covariates(dataset, covariates, used)
    mode = depth_mode(depth)
    has_depth = mode != "none"
    adjustments: list[Adjustment | None] = [None] * len(lineages)
    source = given_depth(dataset, depth, used) if mode == "given" else None
    if others or has_depth:
        hashes = hash_names(dataset.cells, workers)
        adjustments = [Adjustment(lineage, others, hashes) for lineage in lineages]

    with open_dataset(dataset, workers) as (matrix, found, scale):
        if mode == "auto":
            source = automatic_depth(dataset, used, matrix, found, scale, workers)
        as_counts = scale.as_counts if has_depth else None
        decoding = scale.as_stored if as_counts is None else as_counts

        def request(order_cells: Callable[[], CellOrder]) -> Request:
            order = order_cells()
            statistics: dict[str, Statistic] = {
                "curves": Curves(order, scale.log_factor if as_counts is None else 0.0)
            }
            if test:
                statistics["tau_star"] = TauStar(order, int(min_cells))
            return Request(order, statistics)

        requests = [
            partial(request, _order_builder(lineage, adjustment, source, as_counts is not None))
            for lineage, adjustment in zip(lineages, adjustments, strict=True)
        ]
        measured = measure(matrix, found, decoding, wanted, requests, workers)
    unit = 1.0 if as_counts is None else scale.unit
    return Analysis(
        genes=dataset.genes[wanted].rename("gene"),
        lineages=[
            _result(lineage.name, measurements, unit, scale.log_factor)
            for lineage, measurements in zip(lineages, measured, strict=True)
        ],
        has_lineage_column=several,
        depth="none" if source is None else source.name,
        covariates={c.name: "categorical" if c.is_categorical else "continuous" for c in others},
        scale=scale.name,
    )


def _order_builder(
    lineage: Lineage, adjustment: Adjustment | None, source: DepthSource | None, of_counts: bool
) -> Callable[[], CellOrder]:
    if adjustment is None:
        return partial(in_time_order, lineage.cells, lineage.times)
    depth = None if source is None else source.of_cells(adjustment.cells, adjustment.timeline())
    return partial(adjustment.order, depth, of_counts)


def _result(name: str, measured: Measured, unit: float, log_factor: float) -> LineageResult:
    order, curves = measured.request.order, measured.outputs["curves"]
    expression = curves.expression * unit
    if log_factor:
        expression = np.log1p(expression) / log_factor
    return LineageResult(
        name,
        len(order.cells),
        int(order.strata.max()) + 1,
        cast(Curves, measured.request.statistics["curves"]).times,
        curves._replace(expression=expression),
        measured.outputs.get("tau_star"),
    )
