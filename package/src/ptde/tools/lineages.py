"""Compare expression between the branches of a trajectory."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations, starmap
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ptde._compiled.jit import Floats, Longs
from ptde._compiled.workers import Workers, thread_count
from ptde.design.fork import ForkDesign, fork_design
from ptde.errors import InputError, argument
from ptde.inputs.dataset import Dataset, as_dataset
from ptde.inputs.types import Data, Genes, PerCell, PerCellColumns, Values
from ptde.inputs.variables import find_variable, find_variables
from ptde.notices import collect_notices
from ptde.result import Result, check_key
from ptde.stats.combine import cauchy
from ptde.stats.curves.least_change import check_min_fold_change
from ptde.stats.samples.branches import parting
from ptde.tools.arguments import Arguments, check_arguments
from ptde.tools.binning import Compared
from ptde.tools.comparison import (
    LOG_2,
    beyond_least_change,
    comparison_parameters,
    gene_table,
    open_counts,
)

MOST_LINEAGES = 20  # every pair takes a pass over its cells


class _Pair(NamedTuple):
    """Each field has a value for every gene of the matrix."""

    lineage: Longs
    versus: Longs
    log_pvalue: Floats
    score: Floats
    log_pvalue_end: Floats
    log_ratio: Floats
    log_ratio_end: Floats
    parting_time: Floats
    higher: Longs
    n_cells: Longs
    n_detected: Longs


def lineage_test(
    data: Data,
    pseudotime: PerCellColumns,
    *,
    weights: PerCellColumns | None = None,
    samples: PerCell | None = None,
    covariates: PerCellColumns | None = None,
    pairwise: bool = False,
    layer: str | None = None,
    use_raw: bool = False,
    values: Values = "auto",
    genes: Genes | None = None,
    depth: PerCell | None = "auto",
    min_weight: float = 0.5,
    min_cells: int = 5,
    min_fold_change: float = 1.0,
    key_added: str | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Test each gene for a difference between lineages.

    Two lineages are compared in the cells that belong to just one of them, after stretching
    their branches to the same length.

    Parameters
    ----------
    data
        As in `association_test`.
    pseudotime, weights, min_weight
        Two or more lineages: a pseudotime for each, or one pseudotime and weights for each.
    samples
        Each cell's biological sample. A difference must then recur among samples. None makes
        cells the replicates.
    covariates
        Numbers as amounts, anything else as groups. With `samples`, properties of the samples.
    pairwise
        Give a row for each gene and pair of lineages, in place of one for each gene.
    min_fold_change
        Test whether the ratio exceeds this at some time, in place of whether there is any.
    layer, use_raw, values, genes, depth, min_cells, key_added, n_jobs, progress
        As in `association_test`.

    Returns
    -------
    pandas.DataFrame
        `pvalue` and `qvalue` are for any difference. The other columns describe the pair in
        `lineage` and `versus`, which in an overall row is the pair that differs most clearly.
        docs/comparisons.md describes them.

    Examples
    --------
    >>> import numpy as np, ptde
    >>> rng = np.random.default_rng(0)
    >>> time, is_red = rng.random(600), rng.random(600) < 0.5
    >>> means = np.ones((600, 300))
    >>> means[is_red & (time > 0.5), 0] = 4
    >>> fates = {"red": is_red | (time < 0.3), "white": ~is_red | (time < 0.3)}
    >>> result = ptde.lineage_test(rng.poisson(means), time, weights=fates)
    >>> int(result["pvalue"].idxmin()), result["higher"][0]
    (0, 'red')
    """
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
        if not 2 <= len(lineages) <= MOST_LINEAGES:
            raise InputError(
                f"The test compares 2 to {MOST_LINEAGES} lineages, not {len(lineages)}. Give a ",
                argument("pseudotime"),
                " for each, or ",
                argument("weights"),
                " for each.",
            )
        donors = None if samples is None else find_variable(dataset, samples, "samples", used, True)
        others = find_variables(dataset, covariates, "covariate", used)
        numbers = list(combinations(range(len(lineages)), 2))
        design_of = partial(fork_design, samples=donors, covariates=others)
        designs = list(starmap(design_of, combinations(lineages, 2)))
        with open_counts(dataset, arguments, values, workers) as (counts, lineages):
            if lineages is not arguments.lineages:
                designs = list(starmap(design_of, combinations(lineages, 2)))
            pairs = [
                _pair(counts.compare(design.contrast, min_cells), design, sides, min_fold_change)
                for design, sides in zip(designs, numbers, strict=True)
            ]

    names = [lineage.name for lineage in lineages]
    shown = pairs if pairwise else [_overall(pairs)]
    table = pd.concat([_table(dataset, arguments, pair, names) for pair in shown])
    options |= {"layer": layer, "use_raw": use_raw, "values": values, "samples": samples}
    options |= {"covariates": covariates, "pairwise": bool(pairwise)}
    options["min_fold_change"] = min_fold_change
    n_cells = [len(lineage.cells) for lineage in lineages]
    parameters = comparison_parameters(
        "lineage", dataset, arguments, counts, others, n_cells, options, {}
    )
    result = Result(table, parameters, notices=notices)
    if key_added is not None and dataset.adata is not None:
        result.store(dataset.adata, key_added)
    return result.frame()


def _pair(
    found: Compared, design: ForkDesign, numbers: tuple[int, int], min_fold_change: float
) -> _Pair:
    by_window = found.differences.by_window()
    parted = parting(found.differences, by_window, design.contrast.grid)
    log_pvalue, score = beyond_least_change(found, parted.log_pvalue, by_window, min_fold_change)
    higher, same = np.where(parted.sign > 0, 0, 1), np.ones(len(found.n_detected), np.int64)
    return _Pair(
        lineage=numbers[0] * same,
        versus=numbers[1] * same,
        log_pvalue=log_pvalue,
        score=score,
        log_pvalue_end=found.column(parted.log_pvalue_end),
        log_ratio=found.column(found.differences.levels()[0]),
        log_ratio_end=found.column(by_window.values[-1, 0]),
        parting_time=found.column(design.window_times[higher, parted.first_window]),
        higher=found.column(np.take(numbers, higher), -1),
        n_cells=found.n_cells * same,
        n_detected=found.n_detected,
    )


def _overall(pairs: Sequence[_Pair]) -> _Pair:
    fields = _Pair(*map(np.stack, zip(*pairs, strict=True)))
    # A gene that no pair tests shows the pair that came nearest to it.
    clearest = np.where(np.isnan(fields.log_pvalue), 1 / (1 + fields.n_detected), fields.log_pvalue)
    chosen = clearest.argmin(axis=0), np.arange(clearest.shape[1])
    overall = _Pair(*(field[chosen] for field in fields))
    if len(pairs) == 1:
        return overall
    return overall._replace(
        log_pvalue=cauchy(fields.log_pvalue, np.ones(len(pairs))),
        log_pvalue_end=cauchy(fields.log_pvalue_end, np.ones(len(pairs))),
    )


def _table(dataset: Dataset, arguments: Arguments, pair: _Pair, names: list[str]) -> pd.DataFrame:
    columns = {
        "score": pair.score,
        "lineage": pd.Categorical.from_codes(pair.lineage, names),
        "versus": pd.Categorical.from_codes(pair.versus, names),
        "higher": pd.Categorical.from_codes(pair.higher, names),
        "log2_fold_change": pair.log_ratio / LOG_2,
        "log2_fold_change_end": pair.log_ratio_end / LOG_2,
        "pvalue_end": np.exp(pair.log_pvalue_end),
        "parting_time": pair.parting_time,
    }
    n_cells = pair.n_cells[arguments.genes]
    return gene_table(dataset, arguments, pair.log_pvalue, columns, n_cells, pair.n_detected)
