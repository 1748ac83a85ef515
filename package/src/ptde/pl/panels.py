"""A panel for each of a few genes: its cells and trends, or a curve for every sample."""

import math
from typing import Any, Unpack

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray

from ptde._compiled.jit import Floats
from ptde.errors import InputError
from ptde.inputs.lineages import cells_of
from ptde.inputs.types import CellOptions, Data, Genes, PerCell, PerCellColumns, TrendOptions
from ptde.notices import collect_notices
from ptde.pl.colouring import add_key, find_colouring
from ptde.pl.drawing import PLAIN, draw_cells, draw_trend, label_time, panels
from ptde.pl.tracks import Tracks, find_tracks, read_values, sample_dots
from ptde.result import AnyResult
from ptde.tools.curve_sets import find_curves, sample_curves
from ptde.tools.depth import depth_of_all_cells
from ptde.tools.view import View, find_view, has_every_gene

MAX_PANELS = 100


def genes(
    data: Data,
    pseudotime: PerCellColumns,
    genes: Genes | None = None,
    *,
    result: AnyResult | None = None,
    trends: pd.DataFrame | None = None,
    n_genes: int = 8,
    lineage: str | list[str] | None = None,
    groups: PerCell | None = None,
    color: PerCell | None = None,
    scale_counts: bool = True,
    ax: Axes | NDArray[np.object_] | list[Axes] | None = None,
    n_columns: int = 4,
    max_cells: int = 4000,
    **options: Unpack[TrendOptions],
) -> Any:
    """Draw a panel for each gene: its cells, and the adjusted trend with its 95% band.

    Parameters
    ----------
    data, pseudotime
        As for `ptde.association_test`. Several lineages are overlaid.
    genes
        Names or a boolean mask. By default, the `n_genes` discoveries of `result` that score best.
    result
        A table from one of the tests, on the same cells and pseudotime, or `adata.uns[key_added]`.
        Adds each gene's p-value, and sets the matrix, adjustment and groups to those of that test.
    trends
        A table from `ptde.trends`, to draw instead of fitting again.
    lineage
        The lineage or lineages to draw. By default, all.
    groups
        An obs key or a vector, such as a condition. Each group gets its own trend.
    color
        An obs key or a vector by which to colour the cells.
    scale_counts
        Show counts at the trend's depth. False shows them as they are.
    ax
        Axes to draw on, one for each gene. By default a new figure, `n_columns` panels wide.
    max_cells
        Most cells to show. The trend uses all of them.
    **options
        As for `ptde.trends`: `layer`, `depth`, `covariates`, `weights` and so on.

    Returns
    -------
    The axes if `genes` is one name, otherwise a flat array of axes.

    Examples
    --------
    >>> import numpy as np, ptde
    >>> time = np.linspace(0, 1, 200)
    >>> counts = np.random.default_rng(0).poisson(1 + 9 * time)[:, None]
    >>> ptde.pl.genes(counts, time, 0, depth=None).get_xlabel()
    'Pseudotime'
    """
    view = find_view(data, pseudotime, options, result, lineage, fits_trends=trends is None)
    study, chosen, tracks = view.study, _choose(view, genes, n_genes), find_tracks(view, groups)
    if trends is not None and tracks.lineages is not study.lineages:
        raise InputError("`trends` has no trend for each group. Leave it out, to fit them.")
    cells, cell_times, cell_colours = sample_dots(tracks, max_cells)
    rows, places = np.unique(cells, return_inverse=True)
    values, y_label = read_values(study.dataset.matrix, rows, chosen)[places], "Expression"
    is_scaled = scale_counts and bool((values % 1 == 0).all() and values.any())
    is_several, depths = len(tracks.lineages) > 1, None
    if study.depth is not None and (is_scaled or is_several):
        with collect_notices(quiet=True):
            depths = depth_of_all_cells(study)
        depths = depths / depths[cells_of(tracks.lineages)].mean()
        if is_scaled:
            values = values / np.where(depths > 0, depths, 1)[cells, None]
            y_label = "Counts at mean depth"
    curves = find_curves(study, tracks.lineages, chosen, trends, depths if is_several else None)

    colouring = None if color is None else find_colouring(study.dataset, color, "color")
    cell_colours = cell_colours if colouring is None else colouring.of_cells(cells)
    line_colours = tracks.colours if is_several or colouring is None else ["black"]
    axes = panels(ax, len(chosen), n_columns, margin=1.5 * (is_several or colouring is not None))
    for row, panel in enumerate(axes):
        draw_cells(panel, cell_times, values[:, row], cell_colours)
        for (points, means, band), colour in zip(curves, line_colours, strict=True):
            draw_trend(panel, points, means[row], band and [edge[row] for edge in band], colour)
        _scale_to_show(panel, np.concatenate([c.expression[row] for c in curves]), values[:, row])
        is_linear = panel.get_yscale() == "linear"
        _label(panel, view, chosen[row], y_label if is_linear else f"{y_label} (log axis)")

    place = _add_key_of_tracks(axes[-1], tracks, is_ours=ax is None)
    if colouring is not None and colouring.levels is None:
        axes[-1].figure.colorbar(colouring.scale(), ax=axes[-1]).set_label(colouring.name, **PLAIN)
    elif colouring is not None:
        add_key(axes[-1], colouring.key(cells), colouring.name, "o", ax is None, loc=place)
    return axes[0] if np.isscalar(genes) else axes


def samples(
    data: Data,
    pseudotime: PerCellColumns,
    genes: Genes | None = None,
    *,
    samples: PerCell | None = None,
    result: AnyResult | None = None,
    n_genes: int = 8,
    lineage: str | list[str] | None = None,
    groups: PerCell | None = None,
    ax: Axes | NDArray[np.object_] | list[Axes] | None = None,
    n_columns: int = 4,
    **options: Unpack[CellOptions],
) -> Any:
    """Draw each sample's own curve, and each group's mean with its standard error among samples.

    Parameters
    ----------
    data, pseudotime, genes, result, n_genes, lineage, groups, ax, n_columns
        As for `ptde.pl.genes`.
    samples
        An obs key or a vector. By default, the samples of the test in `result`.
    **options
        `layer`, `use_raw`, `values`, `depth`, `weights`, `min_weight`, `n_jobs` and `progress`.

    Returns
    -------
    The axes if `genes` is one name, otherwise a flat array of axes.

    Examples
    --------
    >>> import numpy as np, ptde
    >>> time, donor = np.linspace(0, 1, 400), np.arange(400) % 4
    >>> counts = np.random.default_rng(0).poisson(1 + donor * time)[:, None]
    >>> len(ptde.pl.samples(counts, time, 0, samples=donor, depth=None).lines)
    5
    """
    given = options if samples is None else TrendOptions(**options, samples=samples)
    view = find_view(data, pseudotime, given, result, lineage, needs_samples=True)
    if view.study.samples is None:
        raise InputError("Give `samples`, or the `result` of a test that had them.")
    chosen, tracks = _choose(view, genes, n_genes), find_tracks(view, groups)
    curves = sample_curves(view.study, tracks.lineages, chosen)

    axes = panels(ax, len(chosen), n_columns, margin=1.5 * (len(tracks.lineages) > 1))
    for place, panel in enumerate(axes):
        for (points, expression), colour in zip(curves, tracks.colours, strict=True):
            _draw_samples(panel, points, expression[..., place], colour)
        _label(panel, view, chosen[place], "Counts at the mean depth")
    _add_key_of_tracks(axes[-1], tracks, is_ours=ax is None)
    return axes[0] if np.isscalar(genes) else axes


def _choose(view: View, genes: Genes | None, n_genes: int) -> NDArray[np.intp]:
    chosen = view.choose_genes(genes, n_genes)
    if len(chosen) > MAX_PANELS:
        raise InputError(f"Cannot draw over {MAX_PANELS} panels. Use `heatmap` for many genes.")
    return chosen


def _draw_samples(ax: Axes, times: Floats, curves: Floats, colour: Any) -> None:
    for curve in curves:
        is_known = ~np.isnan(curve)
        marker = "o" if is_known.sum() == 1 else ""  # as each sample of a time course is
        ax.plot(times[is_known], curve[is_known], marker=marker, ms=4, c=colour, lw=0.7, alpha=0.6)
    known = np.ma.masked_invalid(curves)
    mean = known.mean(axis=0).filled(np.nan)
    error = (known.std(axis=0, ddof=1) / np.ma.sqrt(known.count(axis=0))).filled(np.nan)
    draw_trend(ax, times, mean, (mean - error, mean + error), colour)


def _add_key_of_tracks(ax: Axes, tracks: Tracks, is_ours: bool) -> str:
    """Beside a figure of our own, or else within the user's axes. Returns the next key's place."""
    places = ["outside right upper", "outside right lower"] if is_ours else ["best", "upper left"]
    if len(tracks.lineages) > 1:
        key = dict(zip([each.name for each in tracks.lineages], tracks.colours, strict=True))
        add_key(ax, key, tracks.heading, "-", is_ours, loc=places.pop(0))
    return places[0]


def _label(ax: Axes, view: View, gene: int, y_label: str) -> None:
    """The title has the gene's p-value, if it has just one."""
    dataset, tables = view.study.dataset, view.tables
    title = str(dataset.genes[gene])
    if len(tables) == 1 or (tables and "versus" in tables[0]):
        names = tables[0].index
        own = tables[0].iloc[
            [gene] if has_every_gene(dataset, names) else names.astype(str) == title
        ]
        title += f"\n{caption(own.iloc[0])}" if len(own) == 1 else ""
    ax.set_title(title, fontsize="medium", **PLAIN)
    ax.set_ylabel(y_label)
    ax.spines[["top", "right"]].set_visible(False)
    label_time(ax, view.study)


def caption(row: pd.Series) -> str:
    """The trend's range and the p-value, whose logarithm serves where it underflows to 0."""
    if not math.isfinite(row["log10_pvalue"]):
        return str(row.get("status", "not tested"))
    if row["log10_pvalue"] >= -3:
        pvalue = f"{10 ** row['log10_pvalue']:.2g}"
    else:
        exponent = math.floor(row["log10_pvalue"] - math.log10(0.95))
        pvalue = f"{10 ** (row['log10_pvalue'] - exponent):.0f}e{exponent}"
    fold = 2 ** row.get("log2_range", math.nan)
    size = f"{float(f'{fold:.2g}'):,.10g}-fold, " if math.isfinite(fold) else ""
    return f"{size}p = {pvalue}"


def _scale_to_show(ax: Axes, curve: Floats, values: Floats) -> None:
    """Go logarithmic above a threshold where a few high counts would flatten the trend."""
    top = curve.max()
    if top <= 0 or values.min() < 0 or values.max() <= 5 * top:
        return
    ax.set_yscale("symlog", linthresh=min(1.0, 10 ** np.ceil(np.log10(top))), linscale=0.6)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.autoscale_view()
