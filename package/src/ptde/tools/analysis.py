"""Fit each gene's curve in each lineage of a study, and test it for change along time."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from itertools import zip_longest
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from ptde._compiled.aside import compiling_aside
from ptde._compiled.blas import one_blas_thread
from ptde.design.adjustment import Adjustment
from ptde.design.contrast import Contrast
from ptde.design.levelling import kept_shares, smooth_drift
from ptde.design.order import CellOrder, in_time_order
from ptde.design.replicates import covariates_among_cells, trend_contrast
from ptde.engine import Request, Statistic, measure
from ptde.inputs.batches import notify_of_unused_batches
from ptde.inputs.lineages import Lineage
from ptde.inputs.study import Study
from ptde.matrix.roots import POWER, on_roots
from ptde.matrix.scale import Scale
from ptde.notices import notify
from ptde.result import Trends
from ptde.stats.curves import CurveOutputs, Curves
from ptde.stats.depth import cell_depth
from ptde.stats.joint import TestOutputs, joint_test, tau_star_alone
from ptde.stats.shared import fit_null_model
from ptde.stats.status import EXPLAINED, OK
from ptde.stats.taustar import TauStar
from ptde.stats.thinning import Thinning
from ptde.stats.trend import TrendTest
from ptde.tools.comparison import compare
from ptde.tools.depth import depth_by_row, is_tested_on_roots, settle_depth
from ptde.tools.reader import Reader


class Plan(NamedTuple):
    request: Callable[[], Request]  # the engine builds it while other threads index the matrix
    depth_drift: float = np.nan  # the highest depth along time over the lowest
    leak: float = np.nan  # NaN if none was looked for


class LineageFit(NamedTuple):
    name: str
    plan: Plan
    order: CellOrder  # of the cells that were used
    curves: CurveOutputs
    trends: Trends
    test: TestOutputs | None  # None unless a test was asked for


def fit_lineages(study: Study, reader: Reader, *, test: bool) -> tuple[Study, list[LineageFit]]:
    """Also returns the study with its depth settled. Without `test`, only curves are fitted."""
    adjustments, contrasts = _design(study, reader)
    if test and study.samples is None:
        notify_of_unused_batches(study, covariates_among_cells(study, []))
    min_cells = int(study.arguments.min_cells) if test else None
    with _sharing_compilation(study, adjustments, test), one_blas_thread():
        matrix, found, scale = reader.open(needs_counts=study.depth is not None)
        if study.depth is None:
            decoding, multiplier = scale.as_stored, 1.0
            plans = [
                _plan_rank_test(lineage, adjustment, scale, min_cells)
                for lineage, adjustment in zip_longest(study.lineages, adjustments)
            ]
        else:
            decoding, multiplier = reader.counts_decoding(), scale.unit
            used = study.lineages if contrasts else [each.compared for each in adjustments]
            study = settle_depth(study, reader, used)
            if study.has_empty_cells:
                adjustments, contrasts = _design(study, reader)
            plans = [
                _plan_count_test(study, reader, lineage, adjustment, min_cells)
                for lineage, adjustment in zip(study.lineages, adjustments, strict=True)
            ]
        requests = [plan.request for plan in plans]
        measured = measure(matrix, found, decoding, study.genes, requests, study.workers)

    fits = []
    for place, (lineage, plan) in enumerate(zip(study.lineages, plans, strict=True)):
        (order, statistics), outputs = measured[place]
        curves, tested = outputs["curves"], outputs.get("test")
        if tested is not None and contrasts:
            tested = _confirm_among_samples(study, reader, lineage, contrasts[place], tested)
        if tested is not None and not (tested.status == OK).any():
            notify(
                f"Lineage {lineage.name!r}: no gene could be tested. The status column says why."
            )
        times = cast(Curves, statistics["curves"]).times
        mean, error, is_signed = curves.expression, curves.error, curves.is_signed
        trends = Trends(
            study.gene_names, times, mean, error, is_signed, multiplier, scale.log_factor
        )
        fits.append(LineageFit(lineage.name, plan, order, curves, trends, tested))
    return study, fits


def _design(study: Study, reader: Reader) -> tuple[list[Adjustment], list[Contrast]]:
    """For each lineage. The paper's test has no adjustments, and only samples give contrasts."""
    contrasts = [trend_contrast(study, lineage) for lineage in study.lineages if study.samples]
    covariates = covariates_among_cells(study, contrasts)
    lineages = study.lineages if covariates or study.depth else []
    return [Adjustment(lineage, covariates, reader.cell_hashes) for lineage in lineages], contrasts


def _plan_rank_test(
    lineage: Lineage, adjustment: Adjustment | None, scale: Scale, min_cells: int | None
) -> Plan:
    """The paper's test, within strata if there are any. Without `min_cells`, curves alone."""

    def request() -> Request:
        if adjustment is None:
            order = in_time_order(lineage.cells, lineage.times)
        else:
            order = adjustment.arrange().order
        curves = Curves(order, scale.log_factor, scale.is_amplified)
        statistics: dict[str, Statistic] = {"curves": curves}
        if min_cells is not None:
            statistics["test"] = partial(tau_star_alone, TauStar(order, min_cells))
        return Request(order, statistics)

    return Plan(request)


def _plan_count_test(
    study: Study, reader: Reader, lineage: Lineage, adjustment: Adjustment, min_cells: int | None
) -> Plan:
    """The default test, with a settled depth. What the genes share is fitted now, on all."""
    order, timeline = adjustment.arrange()
    sums, depth = reader.sums(order.cells), depth_by_row(reader, [lineage])[order.cells]
    hashes, is_given = reader.gene_hashes, study.has_given_depth
    inferred, is_held_out = study.arguments.inferred, study.arguments.is_held_out
    fit = partial(
        fit_null_model,
        timeline=timeline,
        gene_hashes=hashes,
        is_given=is_given,
        inferred=inferred,
        is_held_out=is_held_out,
    )
    null = fit(sums, depth=depth)
    order, drift = order._replace(exposure=null.exposure), smooth_drift(timeline, null.exposure)
    takes_roots = min_cells is not None and is_tested_on_roots(reader)
    if takes_roots:  # the curves stay those of the values themselves
        roots = reader.sums_of_roots(order.cells)
        null = fit(roots, depth=depth**POWER if is_given else cell_depth(roots))

    def request() -> Request:
        _, found, scale = reader.open()
        statistics: dict[str, Statistic] = {"curves": Curves(order, 0.0, not scale.is_molecules)}
        if min_cells is not None:
            thinning = None
            if scale.is_molecules and study.samples is None:  # t* compares cells
                kept = kept_shares(timeline, null.exposure, drift)
                thinning = Thinning(timeline, kept, null.leak_shifts, hashes, not found.is_counts)
            trend = TrendTest(timeline, null, min_cells)
            statistics["test"] = partial(
                joint_test, trend, thinning, TauStar(order), null.tau_star_inflation
            )
            if takes_roots:
                statistics["test"] = partial(on_roots, statistics["test"])
        return Request(order, statistics)

    leak = null.leak if inferred else np.nan
    return Plan(request, float(np.exp(np.ptp(drift))), leak)


def _confirm_among_samples(
    study: Study, reader: Reader, lineage: Lineage, contrast: Contrast, among_cells: TestOutputs
) -> TestOutputs:
    """Take the larger of the p-values among cells and among samples.

    Samples cannot reveal an artefact that all of them share, such as a gene program that has
    leaked into pseudotime, and the test among cells corrects for those.
    """
    found = compare(study, reader, contrast, [lineage])
    among_samples = found.column(found.differences.log_pvalue_of_shape(0))
    log_pvalue = np.maximum(among_cells.log_pvalue, among_samples)
    is_lost = np.isnan(log_pvalue) & (among_cells.status == OK)
    status = np.where(is_lost, EXPLAINED, among_cells.status)
    uncorrected = np.maximum(among_cells.log_pvalue_uncorrected, among_samples)
    return among_cells._replace(
        status=status, log_pvalue=log_pvalue, log_pvalue_uncorrected=uncorrected
    )


def _sharing_compilation(
    study: Study, adjustments: list[Adjustment], test: bool
) -> AbstractContextManager[None]:
    """A second process compiles about half of what the test needs."""

    def case() -> dict[str, bool]:
        has_ties = pd.Index(study.lineages[0].times).has_duplicates
        return {"is_tied": adjustments[0].has_few_times if adjustments else has_ties}

    packages = [] if study.depth is None else ["ptde.stats.curves"]
    when = test and study.workers.count > 1
    return compiling_aside(*packages, "ptde.stats.taustar", when=when, case=case)
