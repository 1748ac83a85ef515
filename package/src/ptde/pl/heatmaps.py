"""Many genes' trends as a heatmap, with their modules and the cells' annotations beside it."""

from typing import Unpack

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray

from ptde._compiled.jit import Floats
from ptde.errors import InputError, some_of
from ptde.inputs.dataset import Dataset, named_columns, select_genes
from ptde.inputs.lineages import Lineage
from ptde.inputs.types import Data, Genes, PerCellColumns, TrendOptions
from ptde.pl.colouring import Colouring, find_colouring
from ptde.pl.drawing import axes_or_new, few_time_points, label_time
from ptde.pl.margins import MOST_ROW_LABELS, draw_annotations, draw_modules, label_rows
from ptde.result import AnyResult
from ptde.tools.curve_sets import find_curves
from ptde.tools.view import find_view, only_lineage, rows_of_lineage

_COLUMNS = 300
_CHOSEN_LABELS = 30  # where there is no room for every gene's


def heatmap(
    data: Data,
    pseudotime: PerCellColumns,
    genes: Genes | None = None,
    *,
    result: AnyResult | None = None,
    trends: pd.DataFrame | None = None,
    n_genes: int = 50,
    lineage: str | None = None,
    modules: pd.DataFrame | pd.Series | None = None,
    annotations: PerCellColumns | None = None,
    labels: Genes | None = None,
    sort: bool = True,
    ax: Axes | None = None,
    cmap: str = "viridis",
    **options: Unpack[TrendOptions],
) -> Axes:
    """Draw each gene's adjusted trend from its lowest to its highest, earliest peak on top.

    Parameters
    ----------
    data, pseudotime, genes, result, trends, n_genes, lineage, ax, **options
        As for `genes`, but of one lineage.
    modules
        A table from `ptde.modules`, or a Series of labels indexed by gene. Rows are grouped by
        module, and by default all of its genes are drawn.
    annotations
        Obs keys or vectors. Each gets a strip on top, with the cells' labels or mean along time.
    labels
        The genes to name. By default all, or past 80 rows the 30 that score best.
    sort
        False keeps the order of `genes`, or of `modules`.
    cmap
        The colour map.

    Returns
    -------
    The heatmap's axes.

    Examples
    --------
    >>> import numpy as np, ptde
    >>> time = np.linspace(0, 1, 200)
    >>> counts = np.random.default_rng(0).poisson(1 + 9 * np.c_[time, 1 - time])
    >>> ax = ptde.pl.heatmap(counts, time, [0, 1], depth=None)
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['1', '0']
    """
    view = find_view(data, pseudotime, options, result, lineage, fits_trends=trends is None)
    dataset, own = view.study.dataset, only_lineage(view.study)
    groups = None if modules is None else _modules_by_column(dataset, own.name, modules)
    if genes is None and groups is not None:
        chosen = groups.index.to_numpy()
    else:
        chosen = view.choose_genes(genes, n_genes)
    (curves,) = find_curves(view.study, [own], chosen, trends)
    scaled = curves.expression - curves.expression.min(axis=1, keepdims=True)
    scaled /= np.maximum(scaled.max(axis=1, keepdims=True), 1e-300)

    if groups is not None:
        if len(lacking := np.setdiff1d(chosen, groups.index)):
            raise InputError(f"`modules` lacks {some_of(dataset.genes[lacking])}.")
        groups = groups[chosen]
    if sort:
        # Genes that peak in the same bin follow their centre of mass.
        centres = scaled @ np.arange(scaled.shape[1]) / np.maximum(scaled.sum(axis=1), 1e-300)
        keys = [centres, scaled.argmax(axis=1)]
        if groups is not None:
            keys.append(pd.factorize(groups, sort=True)[0])
        order = np.lexsort(keys)
        chosen, scaled = chosen[order], scaled[order]

    named = _rows_to_name(dataset, chosen, labels, view.tables)
    columns = [] if annotations is None else named_columns(dataset, annotations, "annotation")[0]
    strips: list[Colouring] = []
    for _, column in columns:
        taken = sum(len(strip.levels or ()) for strip in strips)
        strips.append(find_colouring(dataset, column, "annotations", taken=taken))
    rows_high = len(named) if len(named) == len(chosen) else max(len(named), min(len(chosen), 36))
    ax = axes_or_new(ax, 6.5 + 1.2 * bool(strips), 1.6 + 0.14 * rows_high + 0.25 * len(strips))
    edges, picture = _picture(own, curves.times, scaled)
    image = ax.imshow(
        picture,
        aspect="auto",
        cmap=cmap,
        vmin=0,
        vmax=1,
        extent=(edges[0], edges[-1], len(chosen) - 0.5, -0.5),
        interpolation="nearest" if len(chosen) <= 500 else "antialiased",
    )
    label_time(ax, view.study)
    label_rows(ax, named, dataset.genes[chosen[named]].astype(str), len(chosen))
    if groups is not None:
        draw_modules(ax, groups[chosen])
    draw_annotations(ax, own, strips, edges, 1.02 if groups is None else 1.13)
    shrink = min(1, 7 / rows_high + 0.1)
    bar = ax.figure.colorbar(image, ax=ax, ticks=[0, 1], shrink=shrink, aspect=12, anchor=(0, 0))
    bar.set_ticklabels(["lowest", "highest"], fontsize="small")
    bar.set_label("Trend", labelpad=-28, fontsize="small")
    return ax


def _modules_by_column(
    dataset: Dataset, lineage: str, modules: pd.DataFrame | pd.Series
) -> pd.Series:
    """Indexed by the matrix's columns."""
    if isinstance(modules, pd.DataFrame) and "module" in modules:
        modules = rows_of_lineage(modules, lineage)["module"]
    if not isinstance(modules, pd.Series) or modules.index.has_duplicates:
        raise InputError(
            "`modules` must be a table from `ptde.modules`, or a Series indexed by gene, "
            "with no name twice."
        )
    modules = modules.dropna()
    if modules.empty:
        raise InputError("`modules` has no gene.")
    return modules.set_axis(select_genes(dataset, modules.index))


def _rows_to_name(
    dataset: Dataset, chosen: NDArray[np.intp], labels: Genes | None, tables: list[pd.DataFrame]
) -> NDArray[np.intp]:
    if labels is not None:
        is_empty = isinstance(labels, list | tuple) and not labels
        wanted = np.empty(0, np.intp) if is_empty else select_genes(dataset, labels)
        if len(lacking := np.setdiff1d(wanted, chosen)):
            raise InputError(f"`labels` names {some_of(dataset.genes[lacking])}, with no row here.")
        if len(wanted) > MOST_ROW_LABELS:
            raise InputError(f"There is room for {MOST_ROW_LABELS} `labels`, not {len(wanted):,}.")
        return np.flatnonzero(np.isin(chosen, wanted))
    if len(chosen) <= MOST_ROW_LABELS:
        return np.arange(len(chosen))
    # The best gene in each stretch of rows, so that every label stays near its row.
    scores = np.zeros(len(chosen))
    if tables and "score" in tables[0]:
        by_name = tables[0]["score"].groupby(tables[0].index.astype(str)).max()
        scores = by_name.reindex(dataset.genes[chosen].astype(str)).fillna(0).to_numpy()
    stretches = np.array_split(np.arange(len(chosen)), _CHOSEN_LABELS)
    return np.array([rows[scores[rows].argmax()] for rows in stretches])


def _picture(lineage: Lineage, times: Floats, scaled: Floats) -> tuple[Floats, Floats]:
    """The edges of even columns, and the trends there. A few time points are not joined up."""
    start, end = lineage.times.min(), lineage.times.max()
    has_points = few_time_points(lineage.times) is not None
    if has_points:
        start, end = start - (times[1] - times[0]) / 2, end + (times[-1] - times[-2]) / 2
    edges = np.linspace(start, end, _COLUMNS + 1)
    places = np.interp((edges[1:] + edges[:-1]) / 2, times, np.arange(len(times)))
    places = np.rint(places) if has_points else places
    left = np.minimum(places.astype(np.intp), len(times) - 2)
    return edges, scaled[:, left] * (left + 1 - places) + scaled[:, left + 1] * (places - left)
