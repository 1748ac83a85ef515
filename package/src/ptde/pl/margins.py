"""What stands around a heatmap: genes' names, modules, and strips of cell annotations."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from ptde._compiled.jit import Floats
from ptde.inputs.lineages import Lineage
from ptde.pl.colouring import Colouring, add_key
from ptde.pl.drawing import PLAIN, few_time_points

MOST_ROW_LABELS = 80
_LINE_HEIGHT = 0.13  # inches, of a gene's name
_STRIP_HEIGHT, _STRIP_GAP = 0.22, 0.04  # inches
_STRIP_BINS, _STRIP_LAYERS = 60, 40
_LEADER = 0.035  # of the heatmap's width


def label_rows(ax: Axes, rows: NDArray[np.intp], names: pd.Index, n_rows: int) -> None:
    """Where only some rows are named, the names move apart and lines lead to their rows."""
    if len(rows) in (0, n_rows):
        ax.set_yticks(rows, names, fontsize="small", **PLAIN)
        return

    gap = n_rows * min(_LINE_HEIGHT / _inches(ax)[1], 1 / len(rows))
    steps = gap * np.arange(len(rows))
    nearest = isotonic_regression(rows - steps).x
    places = steps + np.clip(nearest, gap / 2 - 0.5, n_rows - 0.5 - gap / 2 - steps[-1])
    ax.set_yticks(places, names, fontsize="small", **PLAIN)
    ax.tick_params("y", length=0, pad=72 * _LEADER * _inches(ax)[0] + 2)
    style: dict[str, Any] = {"color": "0.3", "linewidth": 0.6, "clip_on": False, "in_layout": False}
    for row, place in zip(rows, places, strict=True):
        x, y = -_LEADER * np.array([0, 0.25, 0.75, 1]), [row, row, place, place]
        ax.plot(x, y, transform=ax.get_yaxis_transform(), scalex=False, scaley=False, **style)


def draw_modules(ax: Axes, modules: pd.Series) -> None:
    """A named bar on the right for each run of rows in one module, and a line between runs."""
    codes, names = pd.factorize(modules)
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    edges = np.append(starts, len(codes)) - 0.5
    bar = ax.inset_axes((1.01, 0, 0.02, 1), label="modules")
    for run, (top, bottom) in enumerate(pairwise(edges)):
        bar.axhspan(top, bottom, color=("0.3", "0.7")[run % 2], linewidth=0)
        if run:
            ax.axhline(top, color="white", linewidth=1)
    bar.set(ylim=ax.get_ylim(), xticks=[], frame_on=False)
    bar.set_yticks((edges[1:] + edges[:-1]) / 2, names[codes[starts]].astype(str), **PLAIN)
    bar.tick_params("y", length=0, labelleft=False, labelright=True)
    bar.yaxis.set_label_position("right")
    bar.set_ylabel("Module")


def draw_annotations(
    ax: Axes, lineage: Lineage, strips: list[Colouring], edges: Floats, left: float
) -> None:
    """Above `ax`, whose columns have these `edges`. A stretch with no cells is blank.

    The keys start at `left`, in widths of `ax`.
    """
    cells, times = lineage.cells, lineage.times
    points = few_time_points(times)
    cuts = np.linspace(edges[0], edges[-1], _STRIP_BINS + 1)[1:-1]
    cuts = cuts if points is None else (points[1:] + points[:-1]) / 2
    bins, of_column = np.searchsorted(cuts, times), np.searchsorted(cuts, edges[:-1], "right")
    height, gap = _STRIP_HEIGHT / _inches(ax)[1], _STRIP_GAP / _inches(ax)[1]
    key_top = 1.0
    for place, strip in enumerate(strips):
        bottom = 1 + gap + (len(strips) - 1 - place) * (height + gap)
        own = ax.inset_axes((0, bottom, 1, height), label=strip.name)
        picture = _strip(strip, cells, bins, len(cuts) + 1)[:, of_column]
        extent = edges[0], edges[-1], 0, 1
        own.imshow(picture, aspect="auto", extent=extent, interpolation="nearest")
        own.set(xticks=[], frame_on=False)
        if strip.levels is None:
            inch = 1 / _inches(ax)[1]
            slot = ax.inset_axes((left + 0.04, key_top - 0.4 * inch, 0.18, 0.1 * inch))
            scale = strip.scale()
            ticks: dict[str, Any] = {
                "ticks": scale.get_clim(),
                "format": lambda x, _: f"{float(f'{x:.3g}'):g}",
            }
            ax.figure.colorbar(scale, slot, orientation="horizontal", **ticks)
            slot.set_title(strip.name, loc="left", fontsize="small", weight="bold", **PLAIN)
            slot.tick_params(labelsize="x-small")
            key_top -= 0.7 * inch
        else:
            key = strip.key(cells)
            add_key(
                ax, key, strip.name, "s", False, loc="upper left", bbox_to_anchor=(left, key_top)
            )
            key_top -= (len(key) + 2) * 0.18 / _inches(ax)[1]
        own.set_yticks([0.5], [strip.name], fontsize="small", **PLAIN)
        own.tick_params(length=0)


def _strip(strip: Colouring, cells: np.ndarray, bins: np.ndarray, n_bins: int) -> Floats:
    """Layers x bins x RGBA: the labels' shares stacked, or the mean amount."""
    values = strip.values[cells]
    if strip.levels is None:
        means = pd.Series(values).groupby(bins).mean().reindex(range(n_bins))
        return np.asarray(strip.scale().to_rgba(means.to_numpy()[None]))
    counts = np.zeros((n_bins, len(strip.palette)))
    np.add.at(counts, (bins, values), 1)
    totals = counts.sum(axis=1)
    layers = np.outer((np.arange(_STRIP_LAYERS) + 0.5) / _STRIP_LAYERS, totals)
    codes = (counts.cumsum(axis=1) < layers[..., None]).sum(axis=2)
    return strip.palette[codes] * (totals > 0)[:, None]


def _inches(ax: Axes) -> tuple[float, float]:
    """The axes' width and height, as they are before the figure is laid out."""
    box = ax.get_window_extent()
    return box.width / ax.figure.dpi, box.height / ax.figure.dpi
