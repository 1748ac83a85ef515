"""Compare expression along pseudotime between conditions."""

from functools import partial
from types import EllipsisType
from typing import Any

import numpy as np
import pandas as pd

from ptde._compiled.workers import Workers, thread_count
from ptde.design.conditions import ConditionDesign, condition_design, find_condition
from ptde.errors import InputError
from ptde.inputs.dataset import as_dataset
from ptde.inputs.types import Data, Genes, PerCell, PerCellColumns, Values
from ptde.inputs.variables import find_variable, find_variables
from ptde.notices import collect_notices
from ptde.result import Plain, Result, check_key
from ptde.stats.combine import cauchy
from ptde.stats.curves.least_change import check_min_fold_change
from ptde.tools.arguments import check_arguments
from ptde.tools.binning import Compared
from ptde.tools.comparison import (
    LOG_2,
    beyond_least_change,
    comparison_parameters,
    gene_table,
    open_counts,
)
from ptde.tools.tables import benjamini_hochberg, name_times, stack


def condition_test(
    data: Data,
    pseudotime: PerCellColumns,
    condition: PerCell,
    *,
    samples: PerCell | EllipsisType | None = ...,
    covariates: PerCellColumns | None = None,
    reference: str | float | None = None,
    layer: str | None = None,
    use_raw: bool = False,
    values: Values = "auto",
    genes: Genes | None = None,
    depth: PerCell | None = "auto",
    weights: PerCellColumns | None = None,
    min_weight: float = 0.5,
    min_cells: int = 5,
    min_fold_change: float = 1.0,
    key_added: str | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Test each gene for a difference between conditions, at matched pseudotimes.

    Parameters
    ----------
    data, pseudotime
        As in `association_test`. Several lineages are tested one by one.
    condition
        An obs key or a vector: two or more groups, or an amount such as age. Numbers with more
        than two values are an amount, unless `reference` is given.
    samples
        Each cell's biological sample. It must be given. None makes cells the replicates, so that
        any difference between individuals counts as one between conditions.
    covariates
        Properties of the samples: numbers as amounts, anything else as groups. For a paired
        design, give the donor.
    reference
        The group that fold changes are relative to. By default it is the first category, or the
        first in sorted order.
    min_fold_change
        Test whether the ratio exceeds this at some time, in place of whether there is any.
    layer, use_raw, values, genes, depth, weights, min_weight, min_cells
        As in `association_test`.
    key_added, n_jobs, progress
        As in `association_test`.

    Returns
    -------
    pandas.DataFrame
        One row for each gene and lineage. `pvalue` and `qvalue` are for any difference, and
        docs/comparisons.md describes the other columns.

    Examples
    --------
    >>> import numpy as np, ptde
    >>> rng = np.random.default_rng(0)
    >>> donor, time = np.repeat(np.arange(6), 100), rng.random(600)
    >>> means = np.ones((600, 300))
    >>> means[donor >= 3, 0] = 4
    >>> result = ptde.condition_test(rng.poisson(means), time, donor >= 3, samples=donor)
    >>> int(result["pvalue"].idxmin()), round(float(result["log2_fold_change"][0]))
    (0, 2)
    """
    if isinstance(samples, EllipsisType):
        raise InputError(
            "Give each cell's biological sample, such as its donor or mouse, as `samples`. "
            "`samples=None` takes cells as the replicates, and then any difference between "
            "individuals counts as one between conditions."
        )
    dataset, workers = as_dataset(data, layer, use_raw), Workers(thread_count(n_jobs), progress)
    if key_added is not None:
        check_key(dataset.adata, key_added)
    check_min_fold_change(min_fold_change)
    options: dict[str, Any] = {
        "depth": depth,
        "weights": weights,
        "min_weight": min_weight,
        "min_cells": min_cells,
    }
    with collect_notices() as notices:
        arguments = check_arguments(
            dataset, pseudotime, genes=genes, covariates=None, workers=workers, **options
        )
        lineages, used = arguments.lineages, arguments.cells
        groups = find_condition(dataset, condition, reference, used)
        donors = None if samples is None else find_variable(dataset, samples, "samples", used, True)
        others = find_variables(dataset, covariates, "covariate", used)
        design_of = partial(condition_design, condition=groups, samples=donors, covariates=others)
        designs, tables = list(map(design_of, lineages)), {}
        with open_counts(dataset, arguments, values, workers) as (counts, with_counts):
            if with_counts is not lineages:
                designs = list(map(design_of, with_counts))
            for lineage, design in zip(lineages, designs, strict=True):
                found = counts.compare(design.contrast, min_cells)
                log_pvalues, columns = _columns(found, design, arguments.genes, min_fold_change)
                tables[lineage.name] = gene_table(
                    dataset, arguments, log_pvalues, columns, found.n_cells, found.n_detected
                )

    details: dict[str, Plain] = {"condition": groups.name, "condition_kind": groups.kind}
    if groups.levels is not None:
        details |= {"groups": list(groups.levels), "reference": groups.levels[0]}
    if donors is not None:
        details["n_samples"] = [len(design.contrast.blocks) for design in designs]
    options |= {"layer": layer, "use_raw": use_raw, "values": values, "samples": samples}
    options |= {"covariates": covariates, "condition": condition, "reference": reference}
    options["min_fold_change"] = min_fold_change
    n_cells = [len(design.contrast.cells) for design in designs]
    parameters = comparison_parameters(
        "condition", dataset, arguments, counts, others, n_cells, options, details
    )
    table = stack(tables, "lineage" if arguments.has_lineage_column else None, place=0)
    table["peak"] = name_times(
        [each["peak"].to_numpy() for each in tables.values()],
        [each.time_names for each in lineages],
    )
    result = Result(table, parameters, notices=notices)
    if key_added is not None and dataset.adata is not None:
        result.store(dataset.adata, key_added)
    return result.frame()


def _columns(
    found: Compared, design: ConditionDesign, wanted: np.ndarray, min_fold_change: float
) -> tuple[np.ndarray, dict[str, np.ndarray | pd.Categorical]]:
    differences, groups = found.differences, design.condition.levels
    level, shape = differences.log_pvalue(0, 1), differences.log_pvalue_of_shape(1)
    by_window, to_log2 = differences.by_window(), 1.0 / (LOG_2 * design.span)
    log_pvalues, score = beyond_least_change(
        found, cauchy([level, shape], (1, 1)), by_window, min_fold_change
    )
    changes, peak = differences.levels() * to_log2, by_window.clearest()
    largest = np.abs(changes).argmax(axis=0), peak[2]
    columns: dict[str, np.ndarray | pd.Categorical] = {
        "score": score,
        "log2_fold_change": found.column(changes[largest]),
        "peak": found.column(design.contrast.grid.window_times()[peak[0]]),
        "log2_fold_change_peak": found.column(by_window.values[peak] * to_log2),
    }
    for name, of_part in (("level", level), ("shape", shape)):
        columns[f"pvalue_{name}"] = pvalues = np.exp(found.column(of_part))
        columns[f"qvalue_{name}"] = qvalues = np.full(len(pvalues), np.nan)
        qvalues[wanted] = benjamini_hochberg(pvalues[wanted])
    if groups is not None and len(groups) > 2:
        for name, of_group in zip(groups[1:], changes, strict=True):
            columns[f"log2_fold_change[{name}]"] = found.column(of_group)
    return log_pvalues, columns
