"""What the tests of conditions and of lineages share: the open matrix, the record, the table."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from ptde._compiled.blas import one_blas_thread
from ptde._compiled.jit import Floats, Longs
from ptde._compiled.workers import Workers
from ptde.inputs.dataset import Dataset
from ptde.inputs.lineages import Lineage
from ptde.inputs.types import Values
from ptde.inputs.variables import Variable
from ptde.result import Parameters, Plain
from ptde.stats.curves.least_change import log_pvalue_beyond
from ptde.stats.curves.summaries import BAND_ERRORS
from ptde.stats.samples.scores import Estimates
from ptde.stats.status import EXPLAINED, NOT_DETECTED, OK, STATUSES, TOO_FEW_CELLS
from ptde.tools.arguments import Arguments
from ptde.tools.binning import Compared, Counts, counts_of, decoding_to_compare
from ptde.tools.depth import settle_depth
from ptde.tools.reader import Reader
from ptde.tools.recording import record_arguments
from ptde.tools.tables import benjamini_hochberg

LOG_2 = math.log(2)


@contextmanager
def open_counts(
    dataset: Dataset, arguments: Arguments, values: Values, workers: Workers
) -> Iterator[tuple[Counts, list[Lineage]]]:
    """Also gives the lineages to test, which are new ones if they had empty cells."""
    with one_blas_thread(), Reader(dataset, workers, values) as reader:
        decoding_to_compare(reader)
        depth, lineages = None, arguments.lineages
        if arguments.depth is not None:
            depth = settle_depth(reader, arguments.depth, lineages, on_one_scale=True)
            lineages = depth.lineages if depth.has_empty_cells else lineages
        yield counts_of(reader, depth, range(len(lineages))), lineages


def comparison_parameters(
    test: str,
    dataset: Dataset,
    arguments: Arguments,
    counts: Counts,
    covariates: Sequence[Variable],
    n_cells: list[int],
    given: Mapping[str, Any],
    details: Mapping[str, Plain],
) -> Parameters:
    """`given` holds the arguments that would repeat the test."""
    units = "cells" if given["samples"] is None else "samples"
    limits = {"min_cells": arguments.min_cells, "min_fold_change": float(given["min_fold_change"])}
    return Parameters(
        test=test,
        **record_arguments(dataset, **given),
        scale=counts.scale.name,
        depth=counts.depth_name,
        covariates=[covariate.name for covariate in covariates],
        covariate_kinds=[covariate.kind for covariate in covariates],
        lineages=[lineage.name for lineage in arguments.lineages],
        n_cells=n_cells,
        n_cells_left_out=[len(dataset.cells) - count for count in n_cells],
        details={"units": units, **limits, **details},
    )


def beyond_least_change(
    found: Compared, log_pvalues: Floats, by_window: Estimates, min_fold_change: float
) -> tuple[Floats, Floats]:
    """Every gene's log p-value against `min_fold_change`, and its score.

    The arguments are those of the tested genes.
    """
    values, errors = (each.reshape(-1, len(found.tested)) for each in by_window)
    score = np.maximum((np.abs(values) - BAND_ERRORS * errors).max(axis=0), 0.0) / LOG_2
    beyond = log_pvalue_beyond(
        log_pvalues, values, errors, min_fold_change, len(values), found.differences.freedom
    )
    return found.column(beyond), found.column(np.where(np.isnan(beyond), np.nan, score))


def gene_table(
    dataset: Dataset,
    arguments: Arguments,
    log_pvalues: Floats,
    columns: dict[str, np.ndarray | pd.Categorical],
    n_cells: int | Longs,
    n_detected: Longs,
) -> pd.DataFrame:
    """The rows of the genes asked for, from arrays over all genes."""
    wanted = arguments.genes
    status = np.select(
        [n_detected == 0, n_detected < arguments.min_cells, np.isnan(log_pvalues)],
        [NOT_DETECTED, TOO_FEW_CELLS, EXPLAINED],
        OK,
    )
    pvalues = np.exp(log_pvalues[wanted])
    return pd.DataFrame(
        {
            "pvalue": pvalues,
            "log10_pvalue": log_pvalues[wanted] / math.log(10),
            "qvalue": benjamini_hochberg(pvalues),
            **{name: column[wanted] for name, column in columns.items()},
            "n_cells": n_cells,
            "n_detected": n_detected[wanted],
            "status": pd.Categorical.from_codes(status[wanted], STATUSES),
        },
        index=dataset.genes[wanted].rename("gene"),
    )
