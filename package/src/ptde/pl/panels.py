"""A panel for each of a few genes, with its cells and its trends."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from ptde._compiled.jit import Floats
from ptde.errors import InputError
from ptde.inputs.dataset import Dataset, as_dataset, cell_values
from ptde.inputs.lineages import FEWEST_CELLS, varies
from ptde.inputs.types import Data, Genes, PerCell, PerCellColumns
from ptde.notices import notify
from ptde.pl.colouring import add_key, find_colouring
from ptde.pl.drawing import (
    CELL_COLOUR,
    CURVE_COLOUR,
    PLAIN,
    colours,
    draw_cells,
    draw_trend,
    label_time,
    panels,
    sample_cells,
)
from ptde.pl.results import caption
from ptde.result import AnyResult, Result
from ptde.tools.curve_sets import fit_curves, options_of_test, read_curves
from ptde.tools.recording import recall_arguments
from ptde.tools.view import View, choose_genes, find_views, has_every_gene

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_PANELS = 100
_MOST_AMOUNTS = 8  # a number with more values is cut into thirds
_ROWS_AT_ONCE = 500


class Track(NamedTuple):
    """The cells of one trend."""

    times: Floats  # NaN for the other cells
    colour: Any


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
    ax: Axes | NDArray[np.object_] | list[Axes] | None = None,
    n_columns: int = 4,
    max_cells: int = 4000,
    **options: Any,
) -> Any:
    """Draw a panel for each gene: cells as they are, and the adjusted trend with its 95% band.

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
    test = None if result is None else Result.read(result)
    options = options_of_test(data, test, options, to_fit=trends is None)
    groups = recall_groups(data, test, groups)
    dataset = as_dataset(data, options.get("layer"), options.get("use_raw", False))
    views = find_views(dataset, pseudotime, lineage, options)
    tables = [] if test is None else [view.own_rows(test) for view in views]
    chosen = choose_genes(dataset, genes, tables, n_genes)
    if len(chosen) > MAX_PANELS:
        raise InputError(f"Cannot draw over {MAX_PANELS} panels. Use `heatmap` for many genes.")
    tracks, heading = find_tracks(views, groups)
    if trends is None:
        times = {name: track.times for name, track in tracks.items()}
        curves = fit_curves(data, dataset, times, chosen, options)
    elif groups is None:
        curves = [read_curves(dataset, trends, view.name, chosen) for view in views]
    else:
        raise InputError("`trends` has no trend for each group. Leave it out, to fit them.")

    colouring = None if color is None else find_colouring(dataset, color, "color")
    cells, cell_times, cell_colours = _dots(tracks, max_cells)
    cell_colours = cell_colours if colouring is None else colouring.of_cells(cells)
    rows, places = np.unique(cells, return_inverse=True)
    values = _read(dataset.matrix, rows, chosen)[places]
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
        panel.set_ylabel("Expression")

    is_ours = ax is None
    if len(tracks) > 1:
        key = {name: track.colour for name, track in tracks.items()}
        add_key(
            axes[-1], key, heading, "-", is_ours, loc="outside right upper" if is_ours else "best"
        )
    if colouring is not None and colouring.levels is None:
        bar = axes[-1].figure.colorbar(colouring.scale(), ax=axes[-1])
        bar.set_label(colouring.name, **PLAIN)
    elif colouring is not None:
        side = "outside right lower" if len(tracks) > 1 else "outside right upper"
        key = colouring.key(cells)
        add_key(axes[-1], key, colouring.name, "o", is_ours, loc=side if is_ours else "upper left")
    return axes[0] if np.isscalar(genes) else axes


def recall_groups(data: Data, test: Result | None, groups: PerCell | None) -> PerCell | None:
    """`groups`, or else the condition of the test."""
    if groups is not None or test is None:
        return groups
    if test.parameters and "condition" in test.parameters.vector_arguments:
        raise InputError("`result` was computed with a vector. Pass that condition as `groups`.")
    return recall_arguments(data, test.parameters, {}, ("condition",)).get("condition")


def find_tracks(views: list[View], groups: PerCell | None) -> tuple[dict[str, Track], str]:
    """By name, and what the names are of."""
    if groups is None:
        palette = colours(len(views)) if len(views) > 1 else [CURVE_COLOUR]
        return {v.name: Track(v.times, c) for v, c in zip(views, palette, strict=True)}, "Lineage"
    if len(views) > 1:
        raise InputError("Groups are drawn within one lineage. Choose it with `lineage`.")
    dataset, times = views[0].dataset, views[0].times
    values = cell_values(dataset, groups, "groups")
    if values.dtype.kind in "iuf" and values.nunique() > _MOST_AMOUNTS:
        groups = pd.qcut(values, 3, duplicates="drop")
    colouring, tracks = find_colouring(dataset, groups, "groups", as_labels=True), {}
    for name, colour in colouring.key(views[0].lineage.cells).items():
        own = np.where(colouring.values == (colouring.levels or []).index(name), times, np.nan)
        if np.isfinite(own).sum() >= FEWEST_CELLS and varies(own[np.isfinite(own)]):
            tracks[name] = Track(own, colour)
        else:
            notify(f"Group {name!r} is not drawn: it has under {FEWEST_CELLS} cells, or one time.")
    if not tracks:
        raise InputError(f"No group has {FEWEST_CELLS} cells that differ in pseudotime.")
    return tracks, colouring.name


def _dots(tracks: dict[str, Track], limit: int) -> tuple[NDArray[np.intp], Floats, Any]:
    """The cells to show, their times and their colours. No track's dots cover another's."""
    from matplotlib.colors import to_rgba_array

    samples = [sample_cells(track.times, max(limit // len(tracks), 1)) for track in tracks.values()]
    cells = np.concatenate(samples)
    times = np.concatenate([t.times[own] for t, own in zip(tracks.values(), samples, strict=True)])
    if len(tracks) == 1:
        return cells, times, CELL_COLOUR
    palette = to_rgba_array([track.colour for track in tracks.values()])
    mixed = np.random.default_rng(0).permutation(len(cells))
    return cells[mixed], times[mixed], palette.repeat(list(map(len, samples)), axis=0)[mixed]


def panel_title(dataset: Dataset, position: int, tables: list[pd.DataFrame]) -> str:
    """With the gene's p-value, if it has just one."""
    name = str(dataset.genes[position])
    if not tables or (len(tables) > 1 and "versus" not in tables[0]):
        return name
    table = tables[0]
    is_whole = has_every_gene(dataset, table.index)
    own = table.iloc[[position] if is_whole else table.index.astype(str) == name]
    return f"{name}\n{caption(own.iloc[0])}" if len(own) == 1 else name


def _read(matrix: Any, cells: NDArray[np.intp], columns: NDArray[np.intp]) -> Floats:
    """A small dense part of a matrix in memory or on disk, read along its stored axis."""
    if sparse.issparse(matrix) and matrix.format not in ("csr", "csc"):
        matrix = matrix.tocsr()
    if getattr(matrix, "format", None) == "csc":
        return np.hstack([matrix[:, at : at + 1].toarray()[cells] for at in columns.tolist()])
    parts = []
    for start in range(0, len(cells), _ROWS_AT_ONCE):
        part = matrix[cells[start : start + _ROWS_AT_ONCE]][:, columns]
        parts.append(part.toarray() if sparse.issparse(part) else np.asarray(part))
    return np.vstack(parts)


def _scale_to_show(ax: Axes, curve: Floats, values: Floats) -> None:
    """Go logarithmic above a threshold where a few high counts would flatten the trend."""
    top = curve.max()
    if top <= 0 or values.min() < 0 or values.max() <= 5 * top:
        return
    ax.set_yscale("symlog", linthresh=min(1.0, 10 ** np.ceil(np.log10(top))), linscale=0.6)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.autoscale_view()
