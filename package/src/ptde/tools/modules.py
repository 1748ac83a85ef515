"""Group the genes that change by the shape of their trends."""

from numbers import Integral
from typing import Unpack

import numpy as np
import pandas as pd

from ptde._compiled.blas import one_blas_thread
from ptde._compiled.jit import Floats
from ptde.errors import InputError, argument
from ptde.inputs.dataset import select_genes
from ptde.inputs.types import Data, Genes, PerCellColumns, TrendOptions
from ptde.result import AnyResult, Result
from ptde.stats.curves.grouping import group_curves, timing
from ptde.tools.curve_sets import find_curves
from ptde.tools.tables import join_lineages, stack
from ptde.tools.view import FDR, find_view, gene_positions, rows_of_lineage

_MOST_MODULES = 100


def modules(
    data: Data,
    pseudotime: PerCellColumns,
    genes: Genes | None = None,
    *,
    result: AnyResult | None = None,
    trends: pd.DataFrame | None = None,
    n_modules: int | None = None,
    lineage: str | None = None,
    **options: Unpack[TrendOptions],
) -> pd.DataFrame:
    """Group genes by the shape of their trends, whatever their level and the size of the change.

    Parameters
    ----------
    data, pseudotime
        As for `association_test`. Several lineages are grouped one by one.
    genes
        Names or a boolean mask. By default, the genes of `result` with q < 0.05.
    result
        A table from `association_test`, or `adata.uns[key_added]`. It also sets the matrix and
        the adjustment to those of that test.
    trends
        A table from `ptde.trends`, to use instead of fitting again.
    n_modules
        By default as many as have clearly different mean trends, which is at most 12.
    lineage
        Group only this one.
    **options
        As for `ptde.trends`: `layer`, `depth`, `covariates`, `weights` and so on.

    Returns
    -------
    pandas.DataFrame
        Indexed by `gene`, in order of time. `module` counts from 1 for the genes that are high
        first, and `correlation` is that of the gene's trend with its module's mean. Several
        lineages add the column `lineage`.

    Examples
    --------
    >>> import numpy as np, ptde
    >>> rng = np.random.default_rng(0)
    >>> time = rng.random(500)
    >>> peaks = np.repeat([0.9, 0.1, 0.5], 4)
    >>> counts = rng.poisson(1 + 9 * np.exp(-((time[:, None] - peaks) / 0.1) ** 2))
    >>> result = ptde.association_test(counts, time, depth=None)
    >>> ptde.modules(counts, time, result=result)["module"].sort_index().tolist()
    [3, 3, 3, 3, 1, 1, 1, 1, 2, 2, 2, 2]
    """
    check_n_modules(n_modules)
    if genes is None and result is None:
        raise InputError("Name the `genes`, or pass a `result` to choose them from.")
    view = find_view(data, pseudotime, options, result, lineage, fits_trends=trends is None)
    study, tables = view.study, []
    for place, own in enumerate(study.lineages):
        if genes is not None:
            chosen = select_genes(study.dataset, genes)
        else:
            rows = view.tables[place]
            chosen = gene_positions(study.dataset, rows, np.flatnonzero(rows["qvalue"] < FDR))
        curves = np.empty((0, 1))
        if len(chosen):
            curves = find_curves(study, [own], chosen, trends)[0].expression
        tables.append(_grouped(study.dataset.genes[chosen], curves, n_modules))
    return join_lineages(study, tables)


def module_table(result: Result, n_modules: int | None = None) -> pd.DataFrame:
    """What `modules` gives, for a result that still holds its trends."""
    check_n_modules(n_modules)
    tables = {}
    for name, trends in result.trends.items():
        found = (rows_of_lineage(result.table, name)["qvalue"] < FDR).to_numpy()
        tables[name] = _grouped(trends.genes[found], trends.expression()[found], n_modules)
    return stack(tables, "lineage" if "lineage" in result.table else None, place=0)


def check_n_modules(n_modules: object) -> None:
    if n_modules is not None and not (
        isinstance(n_modules, Integral) and 1 <= int(n_modules) <= _MOST_MODULES
    ):
        raise InputError(
            argument("n_modules"),
            f" must be a whole number from 1 to {_MOST_MODULES}, not {n_modules!r}.",
        )


def _grouped(genes: pd.Index, curves: Floats, n_modules: int | None) -> pd.DataFrame:
    labels, correlation = np.empty(0, np.intp), np.empty(0)
    if len(genes):
        with one_blas_thread():
            labels, correlation = group_curves(curves, n_modules)
    table = pd.DataFrame({"module": labels + 1, "correlation": correlation}, genes.rename("gene"))
    return table.iloc[np.lexsort((timing(curves), labels))]
