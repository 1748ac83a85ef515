"""What the figures share: the tables, one colour for each method, and a few marks."""

from functools import cached_property
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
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


class Tables:
    def __init__(self, folder: Path, alpha: float) -> None:
        self.folder, self.alpha = folder, alpha

    def __getitem__(self, name: str) -> pd.DataFrame:
        small = self.folder / f"{name}.tsv"
        return read_table(small if small.exists() else small.with_suffix(".tsv.gz"))

    @cached_property
    def colours(self) -> dict[str, Any]:
        """By method, in the config's order: ten strong colours, then their pale twins."""
        pairs = matplotlib.colormaps["tab20"](range(20))
        palette = [*pairs[::2], *pairs[1::2]]
        return {name: palette[i % 20] for i, name in enumerate(self["methods"]["method"])}

    @property
    def baseline(self) -> str:
        return next(iter(self.colours))

    def case(self, role: str) -> pd.Series:
        """The case that is the `focus` or the `case_study`."""
        return self["cases"].query(role).iloc[0]

    def in_focus(self, name: str) -> pd.DataFrame:
        table = self[name]
        return table[table["scenario"] == self.case("focus")["scenario"]]


def describe(case: pd.Series) -> str:
    return f"{case['scenario']}, {case['n_cells']:,} cells"


def say_empty(figure: Any, reason: str) -> None:
    figure.text(0.5, 0.5, reason, ha="center", color=GREY)


def mark(ax: Any, x: Any, y: Any, colour: Any, sampled: Any, **errors: Any) -> None:
    """Points with any error bars; hollow where the method ran on a sample of genes."""
    ax.errorbar(x, y, fmt="none", ecolor=colour, elinewidth=1, **errors)
    faces = ["white" if hollow else colour for hollow in sampled]
    ax.scatter(x, y, s=26, facecolors=faces, edgecolors=[colour], zorder=3, clip_on=False)


def error_bars(rows: pd.DataFrame, name: str) -> np.ndarray:
    return rows[[f"{name}_low", f"{name}_high"]].sub(rows[name], axis=0).abs().to_numpy().T


def legend(figure: Any, tables: Tables, rows: pd.DataFrame, hollow: str) -> None:
    shown = set(rows["method"])
    keys = [
        Line2D([], [], color=colour, marker="o", label=method)
        for method, colour in tables.colours.items()
        if method in shown
    ]
    if rows["extrapolated"].any():
        keys.append(Line2D([], [], color=GREY, marker="o", mfc="white", ls="", label=hollow))
    figure.legend(handles=keys, loc="outside lower center", ncols=4, fontsize=8)
