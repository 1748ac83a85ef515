"""What the figures share: the tables, one colour for each method, and a few marks."""

from collections.abc import Iterator
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.lines import Line2D

from benchmark.storage import read_table

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "figure.titlesize": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}
GREY, PALE = "#8a939c", "#e4e8ec"
KEY = ["method", "scenario", "n_cells"]
PLACE = KEY[1:]
_PALETTE = (
    "#000000 #1f77b4 #17becf #d62728 #ff7f0e #2ca02c #98df8a #9467bd #c5b0d5 #8c564b "
    "#e377c2 #bcbd22 #393b79 #f7b6d2 #e7ba52 #aec7e8 #637939 #ff9896 #7b4173 #9edae5"
)
_PANELS_ACROSS = 5


class Tables:
    def __init__(self, folder: Path, alpha: float) -> None:
        self.folder, self.alpha = folder, alpha
        self._read: dict[str, pd.DataFrame] = {}

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._read:
            small = self.folder / f"{name}.tsv"
            self._read[name] = read_table(small if small.exists() else small.with_suffix(".tsv.gz"))
        return self._read[name]

    @cached_property
    def colours(self) -> dict[str, str]:
        """By method, in the config's order. Each task starts afresh, with its first in black."""
        methods, palette = self["methods"], _PALETTE.split()
        places = methods.groupby("task").cumcount() % len(palette)
        return dict(zip(methods["method"], (palette[i] for i in places), strict=True))

    @cached_property
    def measured(self) -> pd.DataFrame:
        """The summary without the controls."""
        return self["summary"].query("role != 'control'").astype({"extrapolated": bool})

    def case(self, role: str) -> pd.Series:
        """The case that is the `focus` or the `case_study`."""
        return self["cases"].query(role).iloc[0]

    def origins(self, scenario: str | None = None) -> list[str]:
        """Sentences that say on which machine each method ran, and whether it was kept."""
        runs = self["runs"].query("status != 'not_installed'").dropna(subset="hardware")
        runs = runs[runs["method"].isin(self.colours)]
        runs = runs[runs["scenario"] == scenario] if scenario else runs
        return [
            f"{'Answers and times kept from a run' if kept else 'Run here,'} on {machine}: "
            f"{', '.join(own['method'].unique())}."
            for (kept, machine), own in runs.groupby(["kept", "hardware"])
        ]

    def in_focus(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[table["scenario"] == self.case("focus")["scenario"]]


def describe(case: pd.Series) -> str:
    return f"{case['scenario']}, {case['n_cells']:,} cells"


def say_empty(figure: FigureBase, reason: str) -> None:
    figure.text(0.5, 0.5, reason, ha="center", color=GREY)


def mark(ax: Axes, x: Any, y: Any, colour: str, sampled: pd.Series, **errors: Any) -> None:
    """Points with any error bars; hollow where the method ran on a sample of genes."""
    ax.errorbar(x, y, fmt="none", ecolor=colour, elinewidth=1, **errors)
    faces = ["white" if hollow else colour for hollow in sampled]
    ax.scatter(x, y, s=26, facecolors=faces, edgecolors=[colour], zorder=3)


def error_bars(rows: pd.DataFrame, name: str) -> np.ndarray:
    return rows[[f"{name}_low", f"{name}_high"]].sub(rows[name], axis=0).abs().to_numpy().T


def keys(tables: Tables, rows: pd.DataFrame) -> list[Line2D]:
    """A legend's entries for the methods in `rows`."""
    shown = set(rows["method"])
    return [
        Line2D([], [], color=colour, marker="o", ms=4, label=method)
        for method, colour in tables.colours.items()
        if method in shown
    ]


def by_place(
    figure: Figure, tables: Tables, rows: pd.DataFrame, x_label: str, y_label: str
) -> Iterator[tuple[Axes, pd.DataFrame]]:
    """Fill `figure` with a panel for each scenario and size, and yield each with its rows."""
    places = [shown for _, shown in rows.groupby(PLACE, sort=False)]
    if not places:
        figure.set_size_inches(7, 1)
        return say_empty(figure, "No finished run has the truth that this figure needs.")
    across = min(len(places), _PANELS_ACROSS)
    down = ceil(len(places) / across)
    figure.set_size_inches(max(2.8 * across, 6), 2.4 * down + 1)
    task_of = tables["methods"].set_index("method")["task"]
    main = rows[rows["method"].map(task_of) == task_of.iloc[0]]
    for index, shown in enumerate(places):
        ax = figure.add_subplot(down, across, index + 1, title=describe(shown.iloc[0]))
        if index % across == 0:
            ax.set_ylabel(y_label)
        if index + across >= len(places):
            ax.set_xlabel(x_label)
        yield ax, shown
        if not shown.index.isin(main.index).any():  # another task, which reuses the colours
            ax.legend(handles=keys(tables, shown), fontsize=6, handlelength=1, frameon=True)
    if len(main):
        figure.legend(handles=keys(tables, main), loc="outside lower center", ncols=across + 2)
