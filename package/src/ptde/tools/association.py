"""The public functions that take a whole matrix."""

from typing import Any

import numpy as np
import pandas as pd

from ptde._compiled.workers import Workers, thread_count
from ptde.inputs.dataset import as_dataset
from ptde.inputs.limits import check_size
from ptde.inputs.types import Data, Genes, PerCell, PerCellColumns, Values
from ptde.inputs.values import counts_decoding
from ptde.notices import collect_notices
from ptde.result import Parameters, Plain, Result, check_key
from ptde.stats.curves.least_change import check_min_fold_change
from ptde.tools import tables
from ptde.tools.analysis import analyse
from ptde.tools.depth_source import DepthSource, usable_source
from ptde.tools.reader import Reader
from ptde.tools.recording import record_arguments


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
    samples: PerCell | None = None,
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
        Each cell's biological sample. A change must then recur among samples, and `covariates`
        describe whole samples. See docs/comparisons.md.
    inferred
        False for a time that was measured. Otherwise what pseudotime may have absorbed from
        programs of co-varying genes is not counted as change.
    weights, min_weight
        Lineage weights or fate probabilities, one column for each lineage, in the forms of
        `pseudotime`. A lineage has the cells whose weight is at least `min_weight`.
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
    if key_added is not None:
        check_key(as_dataset(data, layer, use_raw).adata, key_added)
    result = association_result(
        data,
        pseudotime,
        layer=layer,
        use_raw=use_raw,
        values=values,
        inferred=inferred,
        samples=samples,
        genes=genes,
        depth=depth,
        covariates=covariates,
        weights=weights,
        min_weight=min_weight,
        min_cells=min_cells,
        min_fold_change=min_fold_change,
        workers=Workers(thread_count(n_jobs), progress),
    )
    if key_added is not None:
        result.store(data, key_added)
    return result.frame()


def association_result(
    data: Data,
    pseudotime: PerCellColumns,
    *,
    layer: str | None = None,
    use_raw: bool = False,
    values: Values = "auto",
    workers: Workers,
    **options: Any,
) -> Result:
    """The typed result of `association_test`, with the trends."""
    with Reader(as_dataset(data, layer, use_raw), workers, values) as reader:
        return result_from(reader, pseudotime, layer=layer, use_raw=use_raw, **options)


def result_from(
    reader: Reader,
    pseudotime: PerCellColumns,
    *,
    layer: str | None,
    use_raw: bool,
    genes: Genes | None,
    min_fold_change: float = 1.0,
    **options: Any,
) -> Result:
    """`layer` and `use_raw` are for the record, and `options` go to `analyse`."""
    check_min_fold_change(min_fold_change)
    dataset = reader.dataset
    with collect_notices() as notices:
        analysis = analyse(reader, pseudotime, genes=genes, **options)
    details: dict[str, Plain] = {
        "n_strata": [lineage.n_strata for lineage in analysis.lineages],
        "depth_drift": [lineage.depth_drift for lineage in analysis.lineages],
        "leak": [lineage.leak for lineage in analysis.lineages],
        "has_empty_cells": analysis.has_empty_cells,
        "min_cells": int(options["min_cells"]),
        "min_fold_change": float(min_fold_change),
    }
    if options["weights"] is not None:
        details["min_weight"] = float(options["min_weight"])
    parameters = Parameters(
        **record_arguments(dataset, layer=layer, use_raw=use_raw, values=reader.values, **options),
        scale=analysis.scale,
        depth=analysis.depth,
        covariates=list(analysis.covariates),
        covariate_kinds=list(analysis.covariates.values()),
        lineages=[lineage.name for lineage in analysis.lineages],
        n_cells=[lineage.n_cells for lineage in analysis.lineages],
        n_cells_left_out=[len(dataset.cells) - lineage.n_cells for lineage in analysis.lineages],
        details=details,
    )
    table = tables.result_table(analysis, min_fold_change)
    return Result(table, parameters, tables.trends_of(analysis), notices)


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
    dataset, workers = as_dataset(data, layer, use_raw), Workers(thread_count(n_jobs), progress)
    with Reader(dataset, workers, values) as reader:
        analysis = analyse(
            reader,
            pseudotime,
            genes=genes,
            depth=depth,
            covariates=covariates,
            weights=weights,
            min_weight=min_weight,
            min_cells=1,
            inferred=inferred,
            test=False,
        )
    return tables.trend_table(analysis)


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
    dataset, workers = as_dataset(data, layer, use_raw), Workers(thread_count(n_jobs))
    check_size(dataset.matrix.shape, workers.count)
    cells = np.arange(len(dataset.cells))
    with Reader(dataset, workers, values) as reader:
        _, found, scale = reader.open()
        counts_decoding(dataset, scale)
        total = usable_source(DepthSource("auto"), dataset, cells, found, scale).values
        score = reader.depth(cells) if total is None else total
    return pd.Series(score, index=dataset.cells, name="depth")
