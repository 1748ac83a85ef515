"""Null p-values against uniform ones: panel c, and every scenario."""

from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase

from benchmark.report.style import GREY, Tables, by_place, describe, say_empty

_CEILING = 6  # -log10 p; smaller p-values are drawn there
_EXPECTED, _OBSERVED = (f"{side} \N{MINUS SIGN}log10 p" for side in ("Expected", "Observed"))


def draw(figure: FigureBase, tables: Tables) -> None:
    case, points = tables.case("focus"), tables.in_focus(tables["qq"])
    rows = tables.in_focus(tables.measured).dropna(subset="ks_pvalue")
    distance = (rows["n_cells"] - case["n_cells"]).abs()
    rows = rows.loc[distance.groupby(rows["method"], sort=False).idxmin()]
    figure.suptitle(f"Null genes ({describe(case)})")
    if rows.empty:
        return say_empty(figure, "No p-values of genes known to be null.")
    n_rows = ceil(len(rows) / 4)
    grid = figure.subplots(
        n_rows, ceil(len(rows) / n_rows), sharex=True, sharey=True, squeeze=False
    )
    for ax in grid.flat[len(rows) :]:
        ax.remove()
    for ax, row in zip(grid.flat, rows.itertuples(), strict=False):
        own = points[(points["method"] == row.method) & (points["n_cells"] == row.n_cells)]
        _line(ax, own, tables.colours[row.method], marker="o", ms=2.5)
        ax.axline((0, 0), slope=1, color=GREY, lw=0.8)
        size = "" if row.n_cells == case["n_cells"] else f"\nat {row.n_cells:,} cells"
        ax.set_title(row.method, size=8.5)
        note = f"KS p = {row.ks_pvalue:.2g}\n{row.n_null:,.0f} genes{size}"
        ax.text(0.04, 0.98, note, transform=ax.transAxes, va="top", size=7.5)
        ax.tick_params(labelbottom=True)
    top = min(_CEILING, ceil(max(ax.dataLim.ymax for ax in grid.flat[: len(rows)])))
    grid[0, 0].set_ylim(0, top * 1.45)  # the notes stand above the points
    grid[0, 0].set_yticks(range(0, top + 1, 1 + top // 4))
    figure.supxlabel(_EXPECTED, size=9)
    figure.supylabel(_OBSERVED, size=9)


def by_scenario(figure: Figure, tables: Tables) -> None:
    for ax, shown in by_place(figure, tables, tables["qq"], _EXPECTED, _OBSERVED):
        for index, (method, own) in enumerate(shown.groupby("method", sort=False)):
            _line(ax, own, tables.colours[method], lw=1 if index else 2, zorder=2 if index else 3)
        ax.axline((0, 0), slope=1, color=GREY, lw=0.8, ls="--")


def _line(ax: Axes, points: pd.DataFrame, colour: str, **style: Any) -> None:
    observed = points["observed"].clip(lower=10.0**-_CEILING)
    ax.plot(-np.log10(points["expected"]), -np.log10(observed), color=colour, **style)
