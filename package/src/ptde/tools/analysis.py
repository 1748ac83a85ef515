"""From checked arguments to each lineage's measurements."""

from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import Any, cast

import pandas as pd

from ptde._compiled.aside import compiling_aside
from ptde._compiled.blas import one_blas_thread
from ptde._compiled.workers import Workers
from ptde.design.adjustment import Adjustment
from ptde.design.strata import hash_names
from ptde.engine import Measured, measure
from ptde.inputs.batches import notify_of_unused_batches
from ptde.inputs.dataset import Dataset
from ptde.inputs.lineages import Lineage
from ptde.inputs.types import PerCell, PerCellColumns, Values
from ptde.inputs.values import counts_decoding, open_dataset
from ptde.matrix.sums import Sums
from ptde.notices import notify
from ptde.result import Trends
from ptde.stats.curves import CurveOutputs, Curves
from ptde.stats.joint import TestOutputs
from ptde.stats.status import OK
from ptde.tools.arguments import check_arguments
from ptde.tools.binning import counts_of
from ptde.tools.depth_source import settle_depth
from ptde.tools.replicates import find_replicates
from ptde.tools.requests import Plan, plan_count_test, plan_rank_test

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
    has_empty_cells: bool  # they were left out


@dataclass(frozen=True)
class Analysis:
    genes: pd.Index
    lineages: list[LineageResult]
    has_lineage_column: bool
    depth: str
    covariates: dict[str, str]  # name: kind
    scale: str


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
    aside = compiling_aside("ptde.stats.taustar", when=test and workers.count > 1)
    with aside, one_blas_thread(), opened as (matrix, found, scale):
        if depth is None:
            decoding, unit = scale.as_stored, 1.0
            plans = [
                plan_rank_test(lineage, adjustment, scale.log_factor, min_cells)
                for lineage, adjustment in zip_longest(lineages, adjustments)
            ]
        else:
            decoding, unit = counts_decoding(dataset, scale), scale.unit
            depth = settle_depth(depth, dataset, arguments.cells, found, scale)
            plan = partial(
                plan_count_test,
                sums_over=partial(Sums, matrix, decoding, workers=workers),
                given_depth=depth.values,
                gene_hashes=hash_names(dataset.genes, workers),
                min_cells=min_cells,
                inferred=inferred,
                with_tau_star=scale.is_molecules and replicates is None,  # t* compares cells
            )
            plans = [plan(adjustment) for adjustment in adjustments]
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
        covariates={c.name: c.kind for c in (replicates.covariates if replicates else covariates)},
        scale=scale.name,
    )


def _result(
    lineage: Lineage,
    genes: pd.Index,
    plan: Plan,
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
        plan.has_empty_cells,
    )
