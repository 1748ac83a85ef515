"""Expression along pseudotime: a few genes with their cells, or many as a heatmap."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from ptde.errors import InputError
from ptde.inputs.dataset import select_genes
from ptde.pl.drawing import CURVE_COLOUR, PLAIN, axes_or_new, draw_cells, panels, sample_cells
from ptde.pl.results import FDR, caption, strongest
from ptde.pl.view import View, options_of_test, view_of
from ptde.result import AnyResult, Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_PANELS = 100
_MAX_GENE_LABELS = 80
_HEATMAP_COLUMNS = 300
_ROWS_AT_ONCE = 500


def genes(
    data: Any,
    pseudotime: Any,
    genes: Any = None,
    *,
    result: AnyResult | None = None,
    trends: pd.DataFrame | None = None,
    n_genes: int = 8,
    lineage: str | None = None,
    ax: Any = None,
    n_columns: int = 4,
    max_cells: int = 4000,
    **options: Any,
) -> Any:
    """Draw a panel for each gene: cells as they are, and the adjusted trend.

    Parameters
    ----------
    data, pseudotime
        As for `ptde.association_test`.
    genes
        Names or a boolean mask. By default, the `n_genes` strongest discoveries of `result`.
    result
        A table from `ptde.association_test` on the same cells and pseudotime, or
        `adata.uns[key_added]`. Adds each gene's statistic and p-value, and sets the matrix and
        adjustment to those of that test.
    trends
        A table from `ptde.trends`, to draw instead of fitting again.
    lineage
        The lineage to draw, where there are several.
    ax
        Axes to draw on, one for each gene. By default a new figure, `n_columns` panels wide.
    max_cells
        Most cells to show. The trend uses all of them.
    **options
        Passed to `ptde.trends`: `layer`, `depth`, `covariates`, `weights` and so on.

    Returns
    -------
    The axes if `genes` is one name, otherwise a flat array of axes.
    """
    test = None if result is None else Result.read(result)
    options = options_of_test(data, test, options, to_fit=trends is None)
    view = view_of(data, pseudotime, lineage, options)
    result = None if test is None else view.own_rows(test)
    positions = _chosen(view, genes, result, n_genes)
    if len(positions) > _MAX_PANELS:
        raise InputError(f"Cannot draw over {_MAX_PANELS} panels. Use `heatmap` for many genes.")
    curves = view.curves(data, positions, trends, options)
    cells = sample_cells(view.times, max_cells)
    values = _read(view.dataset.matrix, cells, positions)
    axes = panels(ax, len(positions), n_columns)
    for panel, position, column in zip(axes, positions, values.T, strict=True):
        draw_cells(panel, view.times[cells], column)
        panel.plot(curves.index, curves[position], color=CURVE_COLOUR, linewidth=2)
        _scale_to_show(panel, curves[position].to_numpy(), column)
        panel.set_title(_title(view, position, result), fontsize="medium", **PLAIN)
        view.label_time(panel)
        panel.set_ylabel("Expression")
    return axes[0] if np.isscalar(genes) else axes


def heatmap(
    data: Any,
    pseudotime: Any,
    genes: Any = None,
    *,
    result: AnyResult | None = None,
    trends: pd.DataFrame | None = None,
    n_genes: int = 50,
    lineage: str | None = None,
    ax: Axes | None = None,
    cmap: str = "viridis",
    **options: Any,
) -> Axes:
    """Draw each gene's adjusted trend from its lowest to its highest, earliest peak on top.

    The parameters are those of `genes`. Past 80 genes, only some rows are labelled.
    """
    test = None if result is None else Result.read(result)
    options = options_of_test(data, test, options, to_fit=trends is None)
    view = view_of(data, pseudotime, lineage, options)
    result = None if test is None else view.own_rows(test)
    curves = view.curves(data, _chosen(view, genes, result, n_genes), trends, options)
    scaled = ((curves - curves.min()) / (curves.max() - curves.min())).fillna(0.0)
    # Genes that peak in the same bin follow their centre of mass.
    centres = scaled.mul(scaled.index, axis=0).sum() / scaled.sum()
    scaled = scaled.iloc[:, np.lexsort((centres, scaled.idxmax()))]

    n_rows = scaled.shape[1]
    ax = axes_or_new(ax, 6.5, 1.6 + 0.14 * min(n_rows, _MAX_GENE_LABELS))
    start, end, picture = _picture(view, scaled)
    image = ax.imshow(
        picture,
        aspect="auto",
        cmap=cmap,
        vmin=0,
        vmax=1,
        extent=(start, end, n_rows - 0.5, -0.5),
        interpolation="nearest" if n_rows <= 500 else "antialiased",
    )
    rows = np.arange(0, n_rows, -(-n_rows // _MAX_GENE_LABELS))
    names = view.dataset.genes[scaled.columns[rows]].astype(str)
    ax.set_yticks(rows, names, fontsize="small", **PLAIN)
    view.label_time(ax)
    bar = ax.figure.colorbar(image, ax=ax, ticks=[0, 1], shrink=min(1, 15 / n_rows + 0.2))
    bar.set_ticklabels(["lowest", "highest"])
    bar.set_label("Each gene's trend", labelpad=-25)
    return ax


def _chosen(view: View, genes: Any, result: pd.DataFrame | None, count: int) -> NDArray[np.intp]:
    if genes is not None:
        return select_genes(view.dataset, genes)
    if result is None:
        raise InputError("Name the `genes` to draw, or pass a `result` to choose them from.")
    rows = strongest(result, count)
    if len(rows) == 0:
        raise InputError(f"No gene has q < {FDR}. Name the `genes` to draw.")
    if view.has_every_gene(result.index):
        return rows
    return select_genes(view.dataset, result.index[rows])


def _title(view: View, position: int, result: pd.DataFrame | None) -> str:
    name = str(view.dataset.genes[position])
    if result is None:
        return name
    rows = [position] if view.has_every_gene(result.index) else result.index.astype(str) == name
    own = result.iloc[rows]
    return f"{name}\n{caption(own.iloc[0])}" if len(own) == 1 else name


def _read(matrix: Any, cells: NDArray[np.intp], columns: NDArray[np.intp]) -> NDArray[np.float64]:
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


def _scale_to_show(ax: Axes, curve: NDArray[np.float64], values: NDArray[np.float64]) -> None:
    """Go logarithmic above a threshold where a few high counts would flatten the trend."""
    top = curve.max()
    if top <= 0 or values.min() < 0 or values.max() <= 5 * top:
        return
    ax.set_yscale("symlog", linthresh=min(1.0, 10 ** np.ceil(np.log10(top))), linscale=0.6)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.autoscale_view()


def _picture(view: View, scaled: pd.DataFrame) -> tuple[float, float, NDArray[np.float64]]:
    """The trends on an even grid of times. Nothing is drawn in between a few time points."""
    times = scaled.index.to_numpy()
    start, end = np.nanmin(view.times), np.nanmax(view.times)
    if view.time_points is None:
        grid = np.linspace(start, end, _HEATMAP_COLUMNS)
        return start, end, np.array([np.interp(grid, times, scaled[gene]) for gene in scaled])
    start, end = start - (times[1] - times[0]) / 2, end + (times[-1] - times[-2]) / 2
    grid = np.linspace(start, end, _HEATMAP_COLUMNS)
    nearest = np.abs(np.subtract.outer(grid, times)).argmin(axis=1)
    return start, end, scaled.to_numpy()[nearest].T
