"""What the plots share: axes, colours, and a cloud of cells that stays light at any size."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ptde._compiled.jit import Floats
from ptde.errors import InputError
from ptde.inputs.study import Study

CELL_COLOUR = "#6b7f95"
CURVE_COLOUR = "#c4401b"
# Okabe and Ito's colours, which stay apart for colour-blind readers, with grey for black.
_DISTINCT = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#f0e442")
_MAX_TIME_LABELS = 10
# Users' names are text: matplotlib would take $...$ for a formula.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


class EditableFigure(Figure):
    """Saves its text as text, which drawing programs can edit, without changing rcParams."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with plt.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42, "svg.fonttype": "none"}):
            super().savefig(*args, **kwargs)


def _figure(width: float, height: float) -> Figure:

    return plt.figure(figsize=(width, height), layout="constrained", FigureClass=EditableFigure)


def axes_or_new(ax: Axes | None, width: float, height: float) -> Axes:
    return _figure(width, height).add_subplot() if ax is None else ax


def panels(ax: Any, count: int, n_columns: int, margin: float = 0.0) -> NDArray[np.object_]:
    """`count` axes in a flat array: the user's, or a new grid with inches of `margin` for a key."""
    if ax is not None:
        given = np.array(ax, dtype=object).ravel()
        if len(given) != count:
            raise InputError(f"`ax` has {len(given)} axes for {count} genes.")
        return given
    n_columns = max(1, min(n_columns, count))
    n_rows = -(-count // n_columns)
    figure = _figure(3.1 * n_columns + margin, 2.6 * n_rows)
    return np.array([figure.add_subplot(n_rows, n_columns, at + 1) for at in range(count)])


def sample_cells(n_cells: int, limit: int) -> NDArray[np.intp]:
    """The places of up to `limit` cells, in order, and the same on every call."""
    if n_cells <= limit:
        return np.arange(n_cells)
    return np.sort(np.random.default_rng(0).choice(n_cells, limit, replace=False))


def few_time_points(times: Floats) -> Floats | None:
    """The distinct times, if cells were collected at a few of them."""
    distinct = np.unique(times)
    return distinct if len(distinct) <= min(20, len(times) / 2) else None


def draw_cells(ax: Axes, times: Floats, values: Floats, colour: Any = CELL_COLOUR) -> None:
    """Scatter cells, spread sideways where a few time points would hide them."""
    distinct = few_time_points(times)
    if distinct is not None and len(distinct) > 1:
        spread = 0.2 * np.diff(distinct).min()
        times = times + np.random.default_rng(0).uniform(-spread, spread, len(times))
    alpha = float(np.clip(600 / max(len(times), 1), 0.2, 0.7))
    ax.scatter(times, values, s=6, color=colour, alpha=alpha, linewidths=0, rasterized=True)
    ax.spines[["top", "right"]].set_visible(False)


def draw_trend(
    ax: Axes, times: Floats, mean: Floats, band: Sequence[Floats] | None, colour: Any
) -> None:
    ax.plot(times, mean, color=colour, linewidth=2)
    if band is not None:
        # A band that is wide for want of cells must not set the axis.
        limits = ax.dataLim.frozen()
        ax.fill_between(times, band[0], band[1], color=colour, alpha=0.25, linewidth=0)
        if ax.collections[:-1]:
            ax.dataLim.set(limits)


def colours(count: int) -> list[Any]:
    """As distinct as so many can be."""
    if count <= len(_DISTINCT):
        return list(_DISTINCT[:count])
    if count <= 20:
        return [colormaps["tab20"](2 * i % 20 + i // 10) for i in range(count)]
    return list(colormaps["turbo"](np.linspace(0, 1, count)))


def label_time(ax: Axes, study: Study) -> None:
    """Name the time axis, and any few time points on it."""
    lineage, label = study.lineages[0], "Pseudotime"
    if len(study.lineages) == 1 and study.has_lineage_column:
        label = lineage.name if "time" in lineage.name.lower() else f"Pseudotime, {lineage.name}"
    ax.set_xlabel(label, **PLAIN)
    points = few_time_points(np.concatenate([each.times for each in study.lineages]))
    if points is not None:
        points = points[:: -(-len(points) // _MAX_TIME_LABELS)]
        labels = [(lineage.time_names or {}).get(time, f"{time:.4g}") for time in points]
        slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if len("".join(labels)) > 20 else {}
        ax.set_xticks(points, labels, **slant, **PLAIN)
