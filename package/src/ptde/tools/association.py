"""The public functions that take a whole matrix."""

import math
from types import EllipsisType

import numpy as np
import pandas as pd

from ptde.inputs.study import Study, describe_study
from ptde.inputs.types import Arguments, Data, Genes, PerCell, PerCellColumns, Values
from ptde.notices import notify
from ptde.result import Plain, Result
from ptde.stats.curves import SHAPES
from ptde.stats.curves.least_change import log_pvalue_of_range
from ptde.stats.status import OK
from ptde.tools.analysis import LineageFit, fit_lineages
from ptde.tools.depth import depth_of_all_cells
from ptde.tools.reader import Reader
from ptde.tools.running import record, run_test
from ptde.tools.tables import Columns, benjamini_hochberg, gene_table, join_lineages, tidy_trends

_SHAPE_LEVEL = 0.05  # a gene with a larger p-value has no shape to speak of
_DISCOVERY_LEVEL = 0.05  # the q-value at which the corrections' toll is counted
_SHAPE = pd.CategoricalDtype(SHAPES)


def association_test(
    data: Data,
    pseudotime: PerCellColumns,
    *,
    layer: str | None = None,
    use_raw: bool = False,
    values: Values = "auto",
    genes: Genes | None = None,
    depth: PerCell | None = "auto",
    covariates: PerCellColumns | None = None,
    samples: PerCell | EllipsisType | None = ...,
    inferred: bool = True,
    weights: PerCellColumns | None = None,
    min_weight: float = 0.5,
    min_cells: int = 5,
    min_fold_change: float = 1.0,
    key_added: str | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Test whether each gene's share of a cell's RNA changes along pseudotime.

    The p-value joins a count model's test of the mean with t* on counts thinned to an even depth.

    Parameters
    ----------
    data
        An AnnData (in memory or backed), a DataFrame, or a cells x genes matrix.
    pseudotime
        An obs key or a vector. For several lineages: a list of those, a table or an obsm key.
        Cells with NaN or inf are left out.
    layer, use_raw
        The matrix to test in place of X.
    values
        What that matrix holds, where it cannot be told: see docs/values.md.
    genes
        Names or a boolean mask. Depth still comes from all genes.
    depth
        "auto", an obs key, a vector, or None. Counts must be proportional to a depth that is
        given. None with no covariates is the paper's test.
    covariates
        Obs keys or vectors, categorical or continuous.
    samples
        Each cell's biological sample. A change must then recur among samples. None makes cells
        the replicates, whatever obs holds. See docs/comparisons.md.
    inferred
        False for a time that was measured. Otherwise what pseudotime may have absorbed from
        programs of co-varying genes, or from a gene's own noise, is not counted as change.
    weights, min_weight
        Lineage weights or fate probabilities, one column for each lineage, in the forms of
        `pseudotime`. A lineage has the cells whose weight is at least `min_weight` times that
        of its leading cells so far, which is 1 in Slingshot and starts low for a rare fate.
    min_cells
        A gene detected in fewer cells is not tested.
    min_fold_change
        Find only genes whose trend's highest value exceeds its lowest by more than this factor.
    key_added
        Also store the result and its parameters in `data.uns[key_added]`.
    n_jobs
        Threads; None uses every core. The result does not depend on it.
    progress
        Show progress bars for steps that take over a second.

    Returns
    -------
    One row for each gene and lineage, indexed by `gene`. `attrs["ptde"]` records what was
    adjusted for. docs/api.md describes the columns.

    Examples
    --------
    >>> import numpy as np, ptde
    >>> rng = np.random.default_rng(0)
    >>> time, counts = rng.random(500), rng.poisson(2.0, (500, 100))
    >>> counts[:, 7] = rng.poisson(8.0**time)
    >>> result = ptde.association_test(counts, time)
    >>> result.query("qvalue < 0.001")["shape"].to_dict()
    {7: 'up'}

    References
    ----------
    Bergsma and Dassios (2014), Bernoulli 20(2). Nandy, Weihs and Drton (2016), Electronic
    Journal of Statistics 10(2). PseudotimeDE-fast, Bioinformatics, btaf573.
    """
    return association_result(Arguments.of(locals())).frame()


def association_result(arguments: Arguments, reader: Reader | None = None) -> Result:
    """The typed result of `association_test`, with the trends."""
    return run_test(_test_lineages, arguments, reader)


def _test_lineages(study: Study, reader: Reader) -> Result:
    study, fits = fit_lineages(study, reader, test=True)
    tables = [_table(study, fit) for fit in fits]
    details: dict[str, Plain] = {
        "n_strata": [int(fit.order.strata.max()) + 1 for fit in fits],
        "depth_drift": [fit.plan.depth_drift for fit in fits],
        "leak": [fit.plan.leak for fit in fits],
        "n_removed": [_report_removed(f.name, t) for f, t in zip(fits, tables, strict=True)],
        "has_empty_cells": study.has_empty_cells,
    }
    if study.arguments.weights is not None:
        details["min_weight"] = float(study.arguments.min_weight)
    scale = reader.open(needs_counts=study.depth is not None).scale.name
    return Result(
        join_lineages(study, tables, "peak", "onset"),
        record("association", study, scale, [len(fit.order.cells) for fit in fits], details),
        {fit.name: fit.trends for fit in fits},
    )


def _table(study: Study, fit: LineageFit) -> pd.DataFrame:
    test, curves = fit.test, fit.curves
    assert test is not None
    is_tested = test.status == OK
    changes = (test.log_pvalue < math.log(_SHAPE_LEVEL)) & is_tested
    shapes = np.where(is_tested, np.where(changes, curves.shape, SHAPES.index("flat")), -1)
    columns: Columns = {
        "effect": test.effect,
        "log2_fold_change": np.where(is_tested, curves.log2_fold_change, np.nan),
        "log2_range": np.where(is_tested, curves.log2_range, np.nan),
        "score": np.where(is_tested, curves.score, np.nan),
        "onset": np.where(shapes > 0, curves.onset, np.nan),
        "peak": np.where(is_tested, curves.peak, np.nan),
        "shape": pd.Categorical.from_codes(shapes, dtype=_SHAPE),
        "n_cells": np.full(len(shapes), len(fit.order.cells)),
        "n_detected": test.n_detected,
        "status": test.status,
        "trend_pvalue": np.exp(test.trend_log_pvalue),
        "tau_star_pvalue": np.exp(test.tau_star_log_pvalue),
    }
    log_pvalues, uncorrected = (
        log_pvalue_of_range(each, curves, study.arguments.min_fold_change)
        for each in (test.log_pvalue, test.log_pvalue_uncorrected)
    )
    columns["pvalue_uncorrected"] = np.exp(uncorrected)
    table = gene_table(study, log_pvalues, columns)
    table.insert(0, "tau_star", test.tau_star)
    return table


def _report_removed(lineage: str, table: pd.DataFrame) -> int:
    """How many genes would have been found but for the corrections for an inferred time."""
    if table["pvalue_uncorrected"].equals(table["pvalue"]):
        return 0
    would_be = benjamini_hochberg(table["pvalue_uncorrected"].to_numpy()) < _DISCOVERY_LEVEL
    n_removed = int((would_be & (table["qvalue"].to_numpy() >= _DISCOVERY_LEVEL)).sum())
    if n_removed:
        notify(
            f"Lineage {lineage!r}: {n_removed:,} of {would_be.sum():,} genes at q < "
            f"{_DISCOVERY_LEVEL} are not counted as change, as inferring pseudotime from these "
            "counts could have caused their trends. `pvalue_uncorrected` shows them. If time was "
            "measured, say so, and they will be counted."
        )
    return n_removed


def trends(
    data: Data,
    pseudotime: PerCellColumns,
    *,
    layer: str | None = None,
    use_raw: bool = False,
    values: Values = "auto",
    genes: Genes | None = None,
    depth: PerCell | None = "auto",
    covariates: PerCellColumns | None = None,
    inferred: bool = True,
    weights: PerCellColumns | None = None,
    min_weight: float = 0.5,
    n_jobs: int | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Each gene's smoothed mean at up to 40 times, net of depth and covariates.

    Parameters
    ----------
    data, pseudotime, layer, use_raw, values, genes, depth, covariates, inferred, weights, \
min_weight, n_jobs, progress
        As in `association_test`.

    Returns
    -------
    A table of `gene`, `lineage` (if several were given), `pseudotime`, and on the matrix's own
    scale `expression` with the `lower` and `upper` edge of its 95% band.

    Examples
    --------
    >>> import numpy as np, ptde
    >>> rng = np.random.default_rng(0)
    >>> time, counts = rng.random(500), rng.poisson(2.0, (500, 100))
    >>> counts[:, 7] = rng.poisson(8.0**time)
    >>> curve = ptde.trends(counts, time, genes=7)["expression"]
    >>> round(curve.iloc[0]), round(curve.iloc[-1])
    (1, 7)
    """
    study = describe_study(Arguments.of(locals()))
    with Reader(study) as reader:
        curves = {fit.name: fit.trends for fit in fit_lineages(study, reader, test=False)[1]}
    return tidy_trends(curves, "lineage" if study.has_lineage_column else None)


def depth_score(
    data: Data,
    *,
    layer: str | None = None,
    use_raw: bool = False,
    values: Values = "auto",
    n_jobs: int | None = None,
) -> pd.Series:
    """Each cell's depth as `depth="auto"` reads it, before the correction for composition.

    Parameters
    ----------
    data, layer, use_raw, values, n_jobs
        As in `association_test`.

    Returns
    -------
    A weighted sum of each cell's counts, indexed by cell.

    Examples
    --------
    >>> import numpy as np, ptde
    >>> counts = np.random.default_rng(0).poisson(np.tile([[1.0], [3.0]], (50, 200)))
    >>> depth = ptde.depth_score(counts)
    >>> round(depth[1::2].mean() / depth[::2].mean())
    3
    """
    study = describe_study(Arguments.of(locals()))
    return pd.Series(depth_of_all_cells(study), index=study.dataset.cells, name="depth")
