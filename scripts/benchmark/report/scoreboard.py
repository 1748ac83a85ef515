"""The overview of methods by scenario, as data for the report and as a figure."""

import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from benchmark.report.style import KEY, PLACE, Tables

SHADES = {"held": "#d5ecd9", "unclear": "#fbeec4", "exceeded": "#f6cfca", "unknown": "#eef1f4"}
_NEAR = 1.5  # times alpha; an FDR beyond this is not shown as held, however wide its interval
_CELL_INCHES, _HEAD_ROWS, _NAME_COLUMNS = (0.74, 0.36), 2.6, 2.6
_LEAST_COLUMNS, _LETTERS_A_COLUMN = 3, 12


class Board(NamedTuple):
    task: str
    methods: list[str]
    rows: dict[tuple[str, int], dict[str, Any]]  # by scenario and size, then by method


def boards(tables: Tables) -> Iterator[Board]:
    """A cell is a row of the summary, with a `verdict` and the first method's `baseline_power`."""
    shared = tables["versus"].astype({"n_cells": int}).set_index(KEY)["baseline_power"]
    summary = tables["summary"].join(shared, on=KEY).query("status != 'not_installed'")
    fdr = summary["fdr"]
    cases = [fdr.isna(), summary["fdr_held"].ne(True), fdr > _NEAR * tables.alpha]
    summary = summary.assign(
        verdict=np.select(cases, ["unknown", "exceeded", "unclear"], "held"),
        baseline_power=summary["baseline_power"].where(summary["extrapolated"].astype(bool)),
    )
    for task, own in summary.groupby("task", sort=False):
        order = dict.fromkeys([*tables.colours, *own["method"]])
        rows = {
            place: {row.method: row for row in cells.itertuples()}
            for place, cells in own.groupby(PLACE, sort=False)
        }
        yield Board(task, [method for method in order if method in set(own["method"])], rows)


def draw(figure: Figure, tables: Tables) -> None:
    shown = list(boards(tables))
    width = max([_LEAST_COLUMNS, *(len(board.methods) for board in shown)]) + _NAME_COLUMNS + 1.5
    key = textwrap.wrap(
        f"Above: power at a true FDR of {tables.alpha:g} (in brackets, the first method's on "
        f"the same sample of genes). Below: FDR at q < {tables.alpha:g}; red where its 95% "
        "interval lies above that, and yellow where it is high but too uncertain to say.",
        int(width * _LETTERS_A_COLUMN),
    )
    height = sum(len(board.rows) + _HEAD_ROWS for board in shown) + 0.4 * len(key) + 0.5
    figure.set_size_inches(width * _CELL_INCHES[0], height * _CELL_INCHES[1])
    figure.set_layout_engine("none")  # it would shrink the cells, and not their text
    ax = figure.add_axes(
        (0, 0, 1, 1), xlim=(-_NAME_COLUMNS, width - _NAME_COLUMNS), ylim=(height, 0)
    )
    ax.set_axis_off()
    y = 0.0
    for board in shown:
        y += _HEAD_ROWS
        ax.text(-0.1, y - 0.2, board.task.capitalize(), ha="right", weight="bold")
        for x, method in enumerate(board.methods):
            ax.text(x + 0.3, y - 0.1, method, rotation=28, rotation_mode="anchor", size=8)
        for (scenario, n_cells), cells in board.rows.items():
            ax.text(-0.1, y + 0.5, f"{scenario}, {n_cells:,}", ha="right", va="center", size=8)
            for method, row in cells.items():
                _cell(ax, board.methods.index(method), y, row)
            y += 1
    ax.text(0.1 - _NAME_COLUMNS, y + 0.2, "\n".join(key), size=7.5, va="top")


def _cell(ax: Axes, x: float, y: float, row: Any) -> None:
    ax.add_patch(Rectangle((x, y), 1, 1, facecolor=SHADES[row.verdict], edgecolor="white"))
    if row.status != "ok":
        above, below = "failed", row.status.replace("_", " ")
    elif pd.isna(row.genes_scored):
        above, below = "", "timed only"
    elif pd.isna(row.fdr) and pd.isna(row.power_at_fdr):
        above, below = f"{row.discoveries:,.0f}", f"of {row.genes_scored:,.0f} found"
    else:
        above = "no DE" if pd.isna(row.power_at_fdr) else f"{row.power_at_fdr:.2f}"
        above += "" if pd.isna(row.baseline_power) else f" ({row.baseline_power:.2f})"
        below = "only ranks" if pd.isna(row.fdr) else f"FDR {row.fdr:.2f}"
        below += ", 1 run" if row.replicates == 1 else ""
    ax.text(x + 0.5, y + 0.36, above, ha="center", va="center", size=7.5)
    ax.text(x + 0.5, y + 0.76, below, ha="center", va="center", size=5.8, color="#39424c")
