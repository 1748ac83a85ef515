"""Chosen genes' trends for a plot or a grouping: fitted now, or read from a table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ptde._compiled.jit import Floats
from ptde._compiled.workers import Workers, thread_count
from ptde.errors import InputError, some_of
from ptde.inputs.dataset import Dataset, as_numbers, cell_values
from ptde.inputs.types import Data
from ptde.notices import collect_notices
from ptde.result import Result
from ptde.tools.analysis import analyse
from ptde.tools.association import depth_score
from ptde.tools.reader import Reader
from ptde.tools.recording import recall_arguments
from ptde.tools.view import has_every_gene, rows_of_lineage

_OF_CELLS = ("layer", "use_raw", "weights", "min_weight")
_OF_FIT = ("values", "depth")
# In a comparison these describe samples, and no trend is adjusted for them.
_OF_ASSOCIATION = ("covariates", "samples", "inferred")


class CurveSet(NamedTuple):
    """On the matrix's own scale. All but `times` are genes x times."""

    times: Floats
    expression: Floats
    band: tuple[Floats, Floats] | None


def options_of_test(data: Data, result: Result | None, given: dict, to_fit: bool) -> dict:
    """Complete `given` from what `result` records, so that trends are those that were tested."""
    if unknown := given.keys() - {*_OF_CELLS, *_OF_FIT, *_OF_ASSOCIATION, "n_jobs", "progress"}:
        raise TypeError(f"Unexpected keyword argument {some_of(sorted(unknown))}.")
    test = None if result is None else result.parameters
    needed: tuple[str, ...] = _OF_CELLS
    if not to_fit:
        # Given trends need no depth, so cells are scaled to theirs only if the record names it.
        if test is None or "depth" in test.vector_arguments:
            given = {"depth": None, **given}
        needed += _OF_FIT
    if to_fit and test is not None:
        needed += _OF_FIT + (_OF_ASSOCIATION if test.test == "association" else ())
    return recall_arguments(data, test, given, needed)


def fit_curves(
    dataset: Dataset,
    times: Mapping[str, Floats],
    genes: NDArray[np.intp],
    options: dict,
    depths: Floats | None = None,
) -> list[CurveSet]:
    """For each set of cells, which is those with a time.

    Each is at the mean depth of its own cells or, given every cell's `depths`, at a depth of 1.
    """
    wanted = np.isin(np.arange(len(dataset.genes)), genes)
    fit: dict[str, Any] = {"depth": "auto", "covariates": None}
    fit |= {name: options[name] for name in ("depth", *_OF_ASSOCIATION) if name in options}
    workers = Workers(thread_count(options.get("n_jobs")), options.get("progress", False))
    # `times` has already applied the weights, and the test has given the notices.
    fit |= {"weights": None, "min_weight": 0.5, "min_cells": 1, "test": False}
    reader = Reader(dataset, workers, options.get("values", "auto"))
    with collect_notices(quiet=True), reader:
        analysis = analyse(reader, dict(times), genes=wanted, **fit)
    trends = [lineage.trends for lineage in analysis.lineages]
    if depths is not None:
        trends = [
            replace(each, unit=each.unit / depths[np.isfinite(own)].mean())
            for each, own in zip(trends, times.values(), strict=True)
        ]
    rows = np.cumsum(wanted)[genes] - 1
    return [
        CurveSet(each.times, each.expression()[rows], (low[rows], high[rows]))
        for each in trends
        for low, high in [each.band()]
    ]


def relative_depths(
    data: Data, dataset: Dataset, cells: np.ndarray, options: dict
) -> Floats | None:
    """Every cell's depth over the mean of `cells`, or None if `options` ignore depth."""
    depth = options.get("depth", "auto")
    if depth is None or (isinstance(depth, str) and depth == "none"):
        return None
    if isinstance(depth, str) and depth == "auto":
        names = options.keys() & {"layer", "use_raw", "values", "n_jobs"}
        with collect_notices(quiet=True):
            depth = depth_score(data, **{name: options[name] for name in names}).to_numpy()
    depths = as_numbers(cell_values(dataset, depth, "depth"), "depth")
    return depths / depths[cells].mean()


def read_curves(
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
