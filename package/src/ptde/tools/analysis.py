"""From checked arguments to each lineage's measurements."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from ptde._compiled.blas import one_blas_thread
from ptde._compiled.jit import Floats
from ptde._compiled.workers import Workers
from ptde.design.adjustment import Adjustment, Arrangement
from ptde.design.levelling import kept_shares, smooth_drift
from ptde.design.order import CellOrder, in_time_order
from ptde.design.strata import hash_names
from ptde.engine import Measured, Request, Statistic, measure
from ptde.inputs.batches import notify_of_unused_batches
from ptde.inputs.dataset import Dataset
from ptde.inputs.lineages import Lineage
from ptde.inputs.types import PerCell, PerCellColumns, Values
from ptde.inputs.values import counts_decoding, open_dataset
from ptde.matrix.scale import Scale
from ptde.matrix.sums import Sums
from ptde.notices import notify
from ptde.result import Trends
from ptde.stats.curves import CurveOutputs, Curves
from ptde.stats.joint import TestOutputs, joint_test, tau_star_alone
from ptde.stats.shared import Shared, fit_shared
from ptde.stats.status import OK
from ptde.stats.taustar import TauStar
from ptde.stats.thinning import Thinning
from ptde.stats.trend import TrendTest
from ptde.tools.arguments import check_arguments
from ptde.tools.binning import counts_of
from ptde.tools.depth_source import check_proportional, settle_depth
from ptde.tools.replicates import find_replicates

_NOTABLE_LEAK = 0.15  # more than a strong trajectory absorbs


@dataclass(frozen=True)
class LineageResult:
    name: str
    n_cells: int
    n_strata: int
    time_names: dict[float, str] | None
    curves: CurveOutputs
    trends: Trends
    test: TestOutputs | None  # None unless a test was asked for
    depth_drift: float  # the highest depth along time over the lowest; NaN if depth is ignored
    leak: float  # NaN if none was looked for


@dataclass(frozen=True)
class Analysis:
    genes: pd.Index
    lineages: list[LineageResult]
    has_lineage_column: bool
    depth: str
    covariates: dict[str, str]  # name: kind
    scale: str


class _Plan(NamedTuple):
    """One lineage's."""

    request: Callable[[], Request]
    depth_drift: float = np.nan
    leak: float = np.nan


def analyse(
    dataset: Dataset,
    pseudotime: PerCellColumns,
    *,
    workers: Workers,
    values: Values = "auto",
    inferred: bool = True,
    samples: PerCell | None = None,
    test: bool = True,
    **options: Any,
) -> Analysis:
    """Fit each gene's curve in each lineage and, with `test`, test it.

    `options` are those of `check_arguments`.
    """
    arguments = check_arguments(dataset, pseudotime, workers=workers, **options)
    lineages, covariates, depth = arguments.lineages, arguments.covariates, arguments.depth
    replicates = None
    if samples is not None:
        replicates = find_replicates(dataset, arguments, samples, options["covariates"])
        covariates = replicates.batches
    elif test:
        notify_of_unused_batches(dataset, lineages, covariates)
    min_cells = arguments.min_cells if test else None
    adjustments = []
    if covariates or depth:
        hashes = hash_names(dataset.cells, workers)
        adjustments = [Adjustment(lineage, covariates, hashes) for lineage in lineages]

    opened = open_dataset(dataset, workers, values, needs_counts=depth is not None)
    with one_blas_thread(), opened as (matrix, found, scale):
        if depth is None:
            decoding, unit = scale.as_stored, 1.0
            orders: list[Callable[[], CellOrder]] = [
                partial(in_time_order, lineage.cells, lineage.times) for lineage in lineages
            ]
            if covariates:
                orders = [partial(_order_of, each) for each in adjustments]
            plans = [_Plan(partial(_rank_request, each, scale, min_cells)) for each in orders]
        else:
            decoding, unit = counts_decoding(dataset, scale), scale.unit
            depth = settle_depth(depth, dataset, arguments.cells, found, scale)
            gene_hashes, plans = hash_names(dataset.genes, workers), []
            is_thinned = scale.is_molecules and replicates is None  # t* compares cells
            for adjustment in adjustments:
                cells = adjustment.arrange()
                sums = Sums(matrix, decoding, cells.order.cells, workers)
                given = None if depth.values is None else depth.values[sums.cells]
                if given is not None:
                    check_proportional(given, sums, cells.timeline.bins)
                seeks_leak = inferred and not adjustment.has_few_times
                shared = fit_shared(sums, cells.timeline, given, seeks_leak, gene_hashes)
                drift = smooth_drift(cells.timeline, shared.exposure)
                request = partial(
                    _count_request, cells, shared, drift, is_thinned, gene_hashes, min_cells
                )
                leak = shared.leak if seeks_leak else np.nan
                plans.append(_Plan(request, float(np.exp(np.ptp(drift))), leak))
        requests = [plan.request for plan in plans]
        measured = measure(matrix, found, decoding, arguments.genes, requests, workers)
        if test and replicates is not None:
            counts = counts_of(dataset, arguments, matrix, found, scale, workers)
            for place, answer in enumerate(measured):
                answer.outputs["test"] = replicates.confirm(place, counts, answer.outputs["test"])
    genes = dataset.genes[arguments.genes].rename("gene")
    return Analysis(
        genes=genes,
        lineages=[
            _result(lineage, genes, plan, answer, unit, scale.log_factor)
            for lineage, plan, answer in zip(lineages, plans, measured, strict=True)
        ],
        has_lineage_column=arguments.has_lineage_column,
        depth="none" if depth is None else depth.name,
        covariates={c.name: c.kind for c in replicates.covariates}
        if replicates
        else {c.name: "categorical" if c.is_categorical else "continuous" for c in covariates},
        scale=scale.name,
    )


def _order_of(adjustment: Adjustment) -> CellOrder:
    return adjustment.arrange().order


def _rank_request(arrange: Callable[[], CellOrder], scale: Scale, min_cells: int | None) -> Request:
    """The paper's test, within strata if there are any. Without `min_cells`, curves alone."""
    order = arrange()
    statistics: dict[str, Statistic] = {"curves": Curves(order, scale.log_factor)}
    if min_cells is not None:
        statistics["test"] = partial(tau_star_alone, TauStar(order, min_cells))
    return Request(order, statistics)


def _count_request(
    cells: Arrangement,
    shared: Shared,
    drift: Floats,
    is_thinned: bool,
    gene_hashes: np.ndarray,
    min_cells: int | None,
) -> Request:
    """The default test."""
    order, timeline = cells.order._replace(exposure=shared.exposure), cells.timeline
    statistics: dict[str, Statistic] = {"curves": Curves(order)}
    if min_cells is not None:
        thinning = None
        if is_thinned:
            kept = kept_shares(timeline, shared.exposure, drift)
            thinning = Thinning(timeline, kept, shared.shifts, gene_hashes)
        trend = TrendTest(timeline, shared, min_cells)
        statistics["test"] = partial(joint_test, trend, thinning, TauStar(order))
    return Request(order, statistics)


def _result(
    lineage: Lineage,
    genes: pd.Index,
    plan: _Plan,
    measured: Measured,
    unit: float,
    log_factor: float,
) -> LineageResult:
    order, curves = measured.request.order, measured.outputs["curves"]
    test = measured.outputs.get("test")
    if test is not None and not (test.status == OK).any():
        notify(f"Lineage {lineage.name!r}: no gene could be tested. The status column says why.")
    if plan.leak > _NOTABLE_LEAK:
        notify(
            f"Lineage {lineage.name!r}: pseudotime explains {plan.leak:.0%} of a program of genes "
            "that also vary together at any one time. Inference could have caused that, so it is "
            "not counted as change. If time was measured, say so, and it will be."
        )
    times = cast(Curves, measured.request.statistics["curves"]).times
    return LineageResult(
        lineage.name,
        len(order.cells),
        int(order.strata.max()) + 1,
        lineage.time_names,
        curves,
        Trends(genes, times, curves.expression, curves.error, curves.is_signed, unit, log_factor),
        test,
        plan.depth_drift,
        plan.leak,
    )
