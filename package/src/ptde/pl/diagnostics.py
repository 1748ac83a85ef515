"""Plots that check a test: its p-values against the null, and depth against pseudotime."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy.special import betaincinv

from ptde.design.bins import quantile_bins
from ptde.errors import InputError
from ptde.inputs.dataset import as_numbers, cell_values
from ptde.inputs.study import describe_study
from ptde.inputs.types import Arguments, Data, PerCell, PerCellColumns, Values
from ptde.notices import collect_notices
from ptde.pl.drawing import (
    CURVE_COLOUR,
    PLAIN,
    axes_or_new,
    draw_cells,
    few_time_points,
    label_time,
    sample_cells,
)
from ptde.result import AnyResult, Result
from ptde.tools.depth import depth_of_all_cells
from ptde.tools.view import only_lineage

_QQ_POINTS = 2000
_QQ_LINEAR_UP_TO = 10
_DEPTH_BINS = 20


def qq(result: AnyResult, *, ax: Axes | None = None) -> Axes:
    """Draw p-values against those expected if no gene changed, one series for each lineage.

    The band holds 95% of each point's values for independent null genes. Above 10 the
    vertical axis is logarithmic, so that strong genes do not hide the start of the curve.

    Parameters
    ----------
    result
        A table from one of the tests, or `adata.uns[key_added]`.
    ax
        Axes to draw on. By default a new figure.

    Examples
    --------
    >>> import pandas as pd, ptde
    >>> ax = ptde.pl.qq(pd.DataFrame({"log10_pvalue": [-0.1, -3.0, -0.5]}))
    >>> ax.lines[0].get_ydata().tolist()
    [3.0, 0.5, 0.1]
    """
    table = Result.read(result).table
    tested = table[table["log10_pvalue"].notna()]
    if tested.empty:
        raise InputError("`result` has no tested gene.")
    series = {"": tested}
    by_lineage = "lineage" in tested and "versus" not in tested
    if by_lineage:
        series = {str(name): rows for name, rows in tested.groupby("lineage", observed=True)}
    ax = axes_or_new(ax, 4.2, 4)
    handles = []
    for rows in series.values():
        ranks = _ranks_to_draw(len(rows))
        observed = -np.sort(rows["log10_pvalue"])[ranks - 1]
        handles += ax.plot(-np.log10(ranks / (len(rows) + 1)), observed, ".", markersize=4)

    count = max(map(len, series.values()))
    ranks = _ranks_to_draw(count)
    expected = -np.log10(ranks / (count + 1))
    low, high = (-np.log10(betaincinv(ranks, count + 1 - ranks, q)) for q in (0.975, 0.025))
    ax.fill_between(expected, low, high, color="0.85", linewidth=0, zorder=0)
    ax.plot(expected, expected, color="0.4", linewidth=1, zorder=1)
    highest = -tested["log10_pvalue"].min()
    if highest > 2 * _QQ_LINEAR_UP_TO:
        ax.set_yscale("symlog", linthresh=_QQ_LINEAR_UP_TO, linscale=1.5)
        ticks = [0, 2, 4, 6, 8, 10, 20, 50, *10 ** np.arange(2, 9)]
        ax.set_yticks([tick for tick in ticks if tick <= highest])
        ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.set(xlabel="Expected $-\\log_{10} p$", ylabel="Observed $-\\log_{10} p$")
    ax.set(xlim=(0, None), ylim=(0, None))
    ax.spines[["top", "right"]].set_visible(False)
    if by_lineage:
        legend = ax.legend(handles, [""] * len(handles), frameon=False, markerscale=2)
        for text, name in zip(legend.get_texts(), series, strict=True):
            text.set(text=name, **PLAIN)
    return ax


def depth(
    data: Data,
    pseudotime: PerCellColumns,
    *,
    depth: PerCell = "auto",
    layer: str | None = None,
    use_raw: bool = False,
    values: Values = "auto",
    weights: PerCellColumns | None = None,
    min_weight: float = 0.5,
    lineage: str | None = None,
    ax: Axes | None = None,
    max_cells: int = 4000,
) -> Axes:
    """Draw each cell's sequencing depth along pseudotime, with its running median.

    `depth` is "auto" for `ptde.depth_score`, an obs key or a vector. The median and the Spearman
    correlation in the title use all cells. The other parameters are those of `genes`.

    Examples
    --------
    >>> import numpy as np, ptde
    >>> time = np.linspace(0, 1, 100)
    >>> ptde.pl.depth(np.ones((100, 3)), time, depth=1000 * 2**time).get_title()
    'Spearman correlation 1.00'
    """
    with collect_notices(quiet=True):
        study = describe_study(replace(Arguments.of(locals()), depth="auto"))
        own, dataset = only_lineage(study), study.dataset
        if isinstance(depth, str) and depth == "auto":
            depth = pd.Series(depth_of_all_cells(study), dataset.cells, name="Depth score")
    given = cell_values(dataset, depth, "depth")  # unlike a test's, it may have gaps
    cells = pd.DataFrame({"time": own.times, "depth": as_numbers(given, "depth")[own.cells]})
    cells = cells[np.isfinite(cells["depth"])]
    if cells.empty:
        raise InputError(f"No cell of lineage {own.name!r} has a depth.")

    ax = axes_or_new(ax, 4.8, 3.6)
    times, depths = cells.to_numpy()[sample_cells(len(cells), max_cells)].T
    draw_cells(ax, times, depths)
    n_bins = _DEPTH_BINS if few_time_points(own.times) is not None else len(cells) // 20 + 2
    bins = quantile_bins(cells["time"].to_numpy(), min(n_bins, _DEPTH_BINS))[0]
    medians, correlation = cells.groupby(bins).median(), cells.rank().corr().iloc[0, 1]
    ax.plot(medians["time"], medians["depth"], color=CURVE_COLOUR, linewidth=2)
    if depths.min() > 0 and depths.max() > 10 * cells["depth"].median():
        ax.set_yscale("log")  # a few deep cells would squash the rest
    ax.set_title(f"Spearman correlation {correlation:.2f}", fontsize="medium")
    ax.set_ylabel("Depth" if given.name is None else str(given.name), **PLAIN)
    label_time(ax, study)
    return ax


def _ranks_to_draw(count: int) -> NDArray[np.intp]:
    """Evenly spread on the plot's axis, which keeps every one of the smallest p-values."""
    if count <= _QQ_POINTS:
        return np.arange(1, count + 1)
    return np.unique(np.geomspace(1, count, _QQ_POINTS).round().astype(np.intp))
