"""What the plots share: axes, colours, and a cloud of cells that stays light at any size."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ptde.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

CELL_COLOUR = "#6b7f95"
CURVE_COLOUR = "#c4401b"
# Users' names are text: matplotlib would take $...$ for a formula.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def _figure(width: float, height: float) -> Figure:
    # Imported late: the command uses this package's tables even when it draws nothing.
    import matplotlib.pyplot as plt

    return plt.figure(figsize=(width, height), layout="constrained")


def axes_or_new(ax: Axes | None, width: float, height: float) -> Axes:
    if ax is None:
        ax = _figure(width, height).add_subplot()
    return ax


def panels(ax: Any, count: int, n_columns: int) -> NDArray[np.object_]:
    """`count` axes in a flat array: the user's, or a new grid."""
    if ax is not None:
        given = np.array(ax, dtype=object).ravel()
        if len(given) != count:
            raise InputError(f"`ax` has {len(given)} axes for {count} genes.")
        return given
    n_columns = max(1, min(n_columns, count))
    n_rows = -(-count // n_columns)
    figure = _figure(3.1 * n_columns, 2.6 * n_rows)
    return np.array([figure.add_subplot(n_rows, n_columns, at + 1) for at in range(count)])


def sample_cells(times: NDArray[np.float64], limit: int) -> NDArray[np.intp]:
    """Up to `limit` of the cells that have a time, in row order, the same on every call."""
    cells = np.flatnonzero(np.isfinite(times))
    if len(cells) <= limit:
        return cells
    return np.sort(np.random.default_rng(0).choice(cells, limit, replace=False))


def few_time_points(times: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """The distinct times, if cells were collected at a few of them."""
    distinct = np.unique(times)
    return distinct if len(distinct) <= min(20, len(times) / 2) else None


def draw_cells(ax: Axes, times: NDArray[np.float64], values: NDArray[np.float64]) -> None:
    """Scatter cells, spread sideways where a few time points would hide them."""
    distinct = few_time_points(times)
    if distinct is not None and len(distinct) > 1:
        spread = 0.2 * np.diff(distinct).min()
        times = times + np.random.default_rng(0).uniform(-spread, spread, len(times))
    alpha = float(np.clip(600 / max(len(times), 1), 0.2, 0.7))
    ax.scatter(times, values, s=6, c=CELL_COLOUR, alpha=alpha, linewidths=0, rasterized=True)
    ax.spines[["top", "right"]].set_visible(False)
