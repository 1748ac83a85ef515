"""From checked arguments to each lineage's measurements."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Any, cast

import numpy as np
import pandas as pd

from ptde._compiled.aside import compiling_aside
from ptde._compiled.blas import one_blas_thread
from ptde.design.adjustment import Adjustment
from ptde.engine import Measured, measure
from ptde.inputs.batches import notify_of_unused_batches
from ptde.inputs.lineages import Lineage
from ptde.inputs.types import PerCell, PerCellColumns
from ptde.inputs.values import counts_decoding
from ptde.notices import notify
from ptde.result import Trends
from ptde.stats.curves import CurveOutputs, Curves
from ptde.stats.joint import TestOutputs
from ptde.stats.status import OK
from ptde.tools.arguments import Arguments, check_arguments
from ptde.tools.binning import counts_of
from ptde.tools.depth import settle_depth
from ptde.tools.reader import Reader
from ptde.tools.replicates import Replicates, find_replicates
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


@dataclass(frozen=True)
class Analysis:
    genes: pd.Index
    lineages: list[LineageResult]
    has_lineage_column: bool
    depth: str
    covariates: dict[str, str]  # name: kind
    scale: str
    has_empty_cells: bool  # they were left out


def analyse(
    reader: Reader,
    pseudotime: PerCellColumns,
    *,
    inferred: bool = True,
    samples: PerCell | None = None,
    test: bool = True,
    **options: Any,
) -> Analysis:
    """Fit each gene's curve in each lineage and, with `test`, test it.

    `options` are those of `check_arguments`.
    """
    dataset, workers = reader.dataset, reader.workers
    arguments = check_arguments(dataset, pseudotime, workers=workers, **options)
    design = partial(_design, reader, samples=samples, covariates=options["covariates"])
    adjustments, replicates = design(arguments)
    if test and replicates is None:
        notify_of_unused_batches(dataset, arguments.lineages, arguments.covariates)
    min_cells = arguments.min_cells if test else None

    with (
        _sharing_compilation(arguments, adjustments, test and workers.count > 1),
        one_blas_thread(),
    ):
        matrix, found, scale = reader.open(needs_counts=arguments.depth is not None)
        if arguments.depth is None:
            decoding, unit, depth = scale.as_stored, 1.0, None
            plans = [
                plan_rank_test(lineage, adjustment, scale.log_factor, min_cells)
                for lineage, adjustment in zip_longest(arguments.lineages, adjustments)
            ]
        else:
            decoding, unit = counts_decoding(dataset, scale), scale.unit
            used = arguments.lineages if replicates else [each.compared for each in adjustments]
            depth = settle_depth(reader, arguments.depth, used)
            if depth.has_empty_cells:
                adjustments, replicates = design(replace(arguments, lineages=depth.lineages))
            plan = partial(
                plan_count_test,
                min_cells=min_cells,
                is_given=depth.is_given,
                inferred=inferred,
                with_tau_star=scale.is_molecules and replicates is None,  # t* compares cells
            )
            plans = [
                plan(adjustment, reader, depth.by_row(len(dataset.cells), [place]))
                for place, adjustment in enumerate(adjustments)
            ]
        requests = [plan.request for plan in plans]
        measured = measure(matrix, found, decoding, arguments.genes, requests, workers)
        if test and replicates is not None:
            for place, answer in enumerate(measured):
                counts = counts_of(reader, depth, [place])
                answer.outputs["test"] = replicates.confirm(place, counts, answer.outputs["test"])
    covariates = replicates.covariates if replicates else arguments.covariates
    genes = dataset.genes[arguments.genes].rename("gene")
    return Analysis(
        genes=genes,
        lineages=[
            _result(lineage, genes, plan, answer, unit, scale.log_factor)
            for lineage, plan, answer in zip(arguments.lineages, plans, measured, strict=True)
        ],
        has_lineage_column=arguments.has_lineage_column,
        depth="none" if depth is None else depth.name,
        covariates={c.name: c.kind for c in covariates},
        scale=scale.name,
        has_empty_cells=depth is not None and depth.has_empty_cells,
    )


def _sharing_compilation(
    arguments: Arguments, adjustments: list[Adjustment], when: bool
) -> AbstractContextManager[None]:
    """A second process compiles about half of what the test needs."""

    def case() -> dict[str, bool]:
        if adjustments:
            return {"is_tied": adjustments[0].has_few_times}
        times = arguments.lineages[0].times
        return {"is_tied": len(np.unique(times)) < len(times)}

    packages = [] if arguments.depth is None else ["ptde.stats.curves"]
    return compiling_aside(*packages, "ptde.stats.taustar", when=when, case=case)


def _design(
    reader: Reader, arguments: Arguments, samples: PerCell | None, covariates: PerCellColumns | None
) -> tuple[list[Adjustment], Replicates | None]:
    """No adjustments for the paper's test."""
    replicates, batches = None, arguments.covariates
    if samples is not None:
        replicates = find_replicates(reader.dataset, arguments, samples, covariates)
        batches = replicates.batches
    lineages = arguments.lineages if batches or arguments.depth else []
    return [Adjustment(lineage, batches, reader.cell_hashes) for lineage in lineages], replicates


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
    )
