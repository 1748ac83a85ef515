"""From the user's arguments to each lineage's measurements: check everything, then compute."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ptde.adjustment import Adjustment
from ptde.core.design import Design, plain_design
from ptde.core.engine import Measurements, Values, measure
from ptde.core.jit import Floats
from ptde.core.matrix import Matrix
from ptde.core.scale import Scale, find_scale
from ptde.core.sources import open_matrix
from ptde.core.strata import hash_names
from ptde.core.survey import Survey
from ptde.core.workers import Workers
from ptde.covariates import find_covariates
from ptde.depth_source import DepthSource, automatic_depth, depth_mode, given_depth
from ptde.errors import InputError
from ptde.inputs import Dataset, select_genes
from ptde.limits import check_size
from ptde.lineages import Lineage, find_lineages


@dataclass(frozen=True)
class LineageResult:
    name: str
    n_cells: int
    n_strata: int
    results: Floats  # genes x core.genes.COLUMNS
    times: Floats
    trends: Floats  # genes x times, on the matrix's own scale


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
    min_cells: int,
    workers: Workers,
) -> Analysis:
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
        values = (
            Values(scale.as_stored, scale.log_factor) if as_counts is None else Values(as_counts)
        )
        designs = [
            _design_builder(lineage, adjustment, source, of_counts=as_counts is not None)
            for lineage, adjustment in zip(lineages, adjustments, strict=True)
        ]
        measured = measure(matrix, found, values, wanted, designs, int(min_cells), workers)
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


def _design_builder(
    lineage: Lineage, adjustment: Adjustment | None, source: DepthSource | None, of_counts: bool
) -> Callable[[], Design]:
    if adjustment is None:
        return partial(plain_design, lineage.cells, lineage.times)
    depth = None if source is None else source.of_cells(adjustment.cells, adjustment.timeline())
    return partial(adjustment.design, depth, of_counts)


def _result(name: str, measured: Measurements, unit: float, log_factor: float) -> LineageResult:
    design, trends = measured.design, measured.trends * unit
    if log_factor:
        trends = np.log1p(trends) / log_factor
    n_strata = len(design.grid.stratum_sizes)
    return LineageResult(
        name, len(design.cells), n_strata, measured.results, design.grid.times, trends
    )
