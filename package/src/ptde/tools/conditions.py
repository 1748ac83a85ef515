"""Compare expression along pseudotime between conditions."""

from types import EllipsisType

import numpy as np
import pandas as pd

from ptde.design.conditions import condition_contrast
from ptde.design.contrast import Contrast
from ptde.errors import InputError
from ptde.inputs.study import Study
from ptde.inputs.types import Arguments, Data, Genes, PerCell, PerCellColumns, Values
from ptde.result import Plain, Result
from ptde.stats.combine import cauchy
from ptde.tools.comparison import LOG_2, Compared, compare, with_depth
from ptde.tools.reader import Reader
from ptde.tools.running import record, run_test
from ptde.tools.tables import Columns, benjamini_hochberg, gene_table, join_lineages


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
    return run_test(_compare_conditions, Arguments.of(locals())).frame()


def _compare_conditions(study: Study, reader: Reader) -> Result:
    if (condition := study.condition) is None:
        raise InputError("condition must be an obs key or a vector with one value for each cell.")
    study, contrasts = with_depth(study, reader, _contrasts)
    tables = [
        _table(study, compare(study, reader, contrast, [lineage]), contrast, condition.levels)
        for lineage, contrast in zip(study.lineages, contrasts, strict=True)
    ]
    details: dict[str, Plain] = {"condition": condition.name, "condition_kind": condition.kind}
    if condition.levels is not None:
        details |= {"groups": list(condition.levels), "reference": condition.levels[0]}
    if study.samples is not None:
        details["n_samples"] = [len(contrast.blocks) for contrast in contrasts]
    n_cells = [len(contrast.cells) for contrast in contrasts]
    parameters = record("condition", study, reader.open().scale.name, n_cells, details)
    return Result(join_lineages(study, tables, "peak"), parameters)


def _contrasts(study: Study) -> list[Contrast]:
    return [condition_contrast(study, lineage) for lineage in study.lineages]


def _table(
    study: Study, found: Compared, contrast: Contrast, groups: tuple[str, ...] | None
) -> pd.DataFrame:
    differences = found.differences
    level, shape = differences.log_pvalue(0, 1), differences.log_pvalue_of_shape(1)
    by_window, to_log2 = differences.by_window(), 1.0 / (LOG_2 * contrast.span)
    log_pvalues, score = found.beyond_least_change(cauchy([level, shape], (1, 1)), by_window)
    changes, peak = differences.levels() * to_log2, by_window.clearest()
    largest = np.abs(changes).argmax(axis=0), peak[2]
    columns: Columns = {
        "score": score,
        "log2_fold_change": found.column(changes[largest]),
        "peak": found.column(contrast.bins.window_times()[peak[0]]),
        "log2_fold_change_peak": found.column(by_window.values[peak] * to_log2),
    }
    for name, of_part in (("level", level), ("shape", shape)):
        columns[f"pvalue_{name}"] = pvalues = np.exp(found.column(of_part))
        columns[f"qvalue_{name}"] = benjamini_hochberg(pvalues)
    if groups is not None and len(groups) > 2:
        for name, of_group in zip(groups[1:], changes, strict=True):
            columns[f"log2_fold_change[{name}]"] = found.column(of_group)
    return gene_table(study, log_pvalues, columns | found.status_columns(log_pvalues))
