"""A panel for each of a few genes, with its cells and its trends."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ptde._compiled.jit import Floats
from ptde.errors import InputError
from ptde.inputs.dataset import Dataset, as_dataset
from ptde.inputs.types import Data, Genes, PerCell, PerCellColumns
from ptde.pl.colouring import Colouring, add_key, find_colouring
from ptde.pl.drawing import (
    PLAIN,
    draw_cells,
    draw_trend,
    label_time,
    panels,
)
from ptde.pl.results import caption
from ptde.pl.tracks import Track, find_tracks, read_values, sample_dots
from ptde.result import AnyResult, Result
from ptde.tools.curve_sets import fit_curves, options_of_test, read_curves, relative_depths
from ptde.tools.recording import recall_arguments
from ptde.tools.view import choose_genes, find_views, has_every_gene

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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
    **options: Any,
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
    test = None if result is None else Result.read(result, data)
    options = options_of_test(data, test, options, to_fit=trends is None)
    groups = recall_groups(data, test, groups)
    dataset = as_dataset(data, options.get("layer"), options.get("use_raw", False))
    views = find_views(dataset, pseudotime, lineage, options)
    tables = [] if test is None else [view.own_rows(test) for view in views]
    chosen = choose_genes(dataset, genes, tables, n_genes)
    if len(chosen) > MAX_PANELS:
        raise InputError(f"Cannot draw over {MAX_PANELS} panels. Use `heatmap` for many genes.")
    tracks, heading = find_tracks(views, groups)
    cells, cell_times, cell_colours = sample_dots(tracks, max_cells)
    rows, places = np.unique(cells, return_inverse=True)
    values = read_values(dataset.matrix, rows, chosen)[places]
    is_scaled, depths = scale_counts and bool((values % 1 == 0).all() and values.any()), None
    if is_scaled or len(tracks) > 1:
        is_drawn = np.logical_or.reduce([np.isfinite(track.times) for track in tracks.values()])
        depths = relative_depths(data, dataset, is_drawn, options)
    y_label = "Expression"
    if is_scaled and depths is not None:
        values, y_label = (
            values / np.where(depths > 0, depths, 1)[cells, None],
            "Counts at mean depth",
        )
    if trends is None:
        times = {name: track.times for name, track in tracks.items()}
        curves = fit_curves(dataset, times, chosen, options, depths if len(tracks) > 1 else None)
    elif groups is None:
        curves = [read_curves(dataset, trends, view.name, chosen) for view in views]
    else:
        raise InputError("`trends` has no trend for each group. Leave it out, to fit them.")

    colouring = None if color is None else find_colouring(dataset, color, "color")
    cell_colours = cell_colours if colouring is None else colouring.of_cells(cells)
    has_key = len(tracks) > 1 or colouring is not None
    axes = panels(ax, len(chosen), n_columns, margin=1.5 * has_key)
    for row, panel in enumerate(axes):
        draw_cells(panel, cell_times, values[:, row], cell_colours)
        for track, (points, means, band) in zip(tracks.values(), curves, strict=True):
            lower, upper = (None, None) if band is None else (edge[row] for edge in band)
            colour = "black" if colouring is not None and len(tracks) == 1 else track.colour
            draw_trend(panel, points, means[row], lower, upper, colour)
        _scale_to_show(panel, np.concatenate([c.expression[row] for c in curves]), values[:, row])
        panel.set_title(panel_title(dataset, chosen[row], tables), fontsize="medium", **PLAIN)
        label_time(panel, views)
        is_linear = panel.get_yscale() == "linear"
        panel.set_ylabel(y_label if is_linear else f"{y_label} (log axis)")

    _add_keys(axes[-1], tracks, heading, colouring, cells, is_ours=ax is None)
    return axes[0] if np.isscalar(genes) else axes


def recall_groups(data: Data, test: Result | None, groups: PerCell | None) -> PerCell | None:
    """`groups`, or else the condition of the test."""
    if groups is not None or test is None:
        return groups
    if test.parameters and "condition" in test.parameters.vector_arguments:
        raise InputError("`result` was computed with a vector. Pass that condition as `groups`.")
    return recall_arguments(data, test.parameters, {}, ("condition",)).get("condition")


def _add_keys(
    ax: Axes,
    tracks: dict[str, Track],
    heading: str,
    colouring: Colouring | None,
    cells: NDArray[np.intp],
    is_ours: bool,
) -> None:
    """Beside a figure of our own, and otherwise within the user's axes."""
    places = ["outside right upper", "outside right lower"] if is_ours else ["best", "upper left"]
    if len(tracks) > 1:
        key = {name: track.colour for name, track in tracks.items()}
        add_key(ax, key, heading, "-", is_ours, loc=places.pop(0))
    if colouring is not None and colouring.levels is None:
        ax.figure.colorbar(colouring.scale(), ax=ax).set_label(colouring.name, **PLAIN)
    elif colouring is not None:
        add_key(ax, colouring.key(cells), colouring.name, "o", is_ours, loc=places[0])


def panel_title(dataset: Dataset, position: int, tables: list[pd.DataFrame]) -> str:
    """With the gene's p-value, if it has just one."""
    name = str(dataset.genes[position])
    if not tables or (len(tables) > 1 and "versus" not in tables[0]):
        return name
    table = tables[0]
    is_whole = has_every_gene(dataset, table.index)
    own = table.iloc[[position] if is_whole else table.index.astype(str) == name]
    return f"{name}\n{caption(own.iloc[0])}" if len(own) == 1 else name


def _scale_to_show(ax: Axes, curve: Floats, values: Floats) -> None:
    """Go logarithmic above a threshold where a few high counts would flatten the trend."""
    top = curve.max()
    if top <= 0 or values.min() < 0 or values.max() <= 5 * top:
        return
    ax.set_yscale("symlog", linthresh=min(1.0, 10 ** np.ceil(np.log10(top))), linscale=0.6)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.autoscale_view()
