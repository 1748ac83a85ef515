"""Panel d, and FDR and power by size and by sparsity."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmark.claims import nearest_to
from benchmark.figures.style import (
    GREY,
    PALE,
    Tables,
    describe,
    error_bars,
    legend,
    mark,
    say_empty,
)

_LABELS = {"fdr": "FDR", "power": "Power"}
_NO_TRUTH = "No finished run has a known truth."


def draw(figure: Any, tables: Tables) -> None:
    case = tables.case("focus")
    rows = nearest_to(tables.in_focus("summary").dropna(subset="fdr"), case["n_cells"])
    figure.suptitle(f"FDR and power at q < {tables.alpha:g} ({describe(case)})")
    if rows.empty:
        return say_empty(figure, _NO_TRUTH)
    matched = tables.in_focus("matched")
    baseline = matched[matched["method"] == tables.baseline].set_index(["against", "n_cells"])
    axes = figure.subplots(1, 2, sharey=True)
    for ax, name in zip(axes, _LABELS, strict=True):
        for place, index in enumerate(rows.index):
            row, own = rows.loc[index], rows.loc[[index]]
            colour = tables.colours[row["method"]]
            mark(ax, own[name], [place], colour, own["extrapolated"], xerr=error_bars(own, name))
            if row["extrapolated"] and (key := (row["method"], row["n_cells"])) in baseline.index:
                label = f"{tables.baseline} on the same genes"
                ax.scatter(baseline.loc[key, name], place + 0.25, 20, GREY, "x", lw=1, label=label)
        ax.set_xlabel(_LABELS[name])
        ax.grid(axis="x", color=PALE)
    axes[0].axvline(tables.alpha, color="black", ls="--", lw=0.8)
    axes[0].set_xlim(left=0)
    axes[1].set_xlim(0, 1.03)
    axes[0].set_yticks(
        range(len(rows)), [_label(row, case["n_cells"]) for row in rows.itertuples()]
    )
    axes[0].tick_params(axis="y", labelsize=8)
    axes[0].set_ylim(len(rows) - 0.4, -0.6)
    if crosses := axes[0].get_legend_handles_labels()[0]:
        figure.legend(handles=crosses[:1], loc="outside lower right", fontsize=8)


def _label(row: Any, n_cells: int) -> str:
    notes = [f"{row.genes_scored:,.0f} genes"] if row.extrapolated else []
    notes += [f"{row.n_cells:,} cells"] if row.n_cells != n_cells else []
    return "\n".join(filter(None, [row.method, ", ".join(notes)]))


def by_size(tables: Tables) -> Figure:
    rows = tables["summary"].dropna(subset="fdr")
    sizes = np.unique(rows["n_cells"])
    figure, places = _by_scenario(tables, rows, 2)
    for axes, shown in places:
        for ax, name in zip(axes, _LABELS, strict=True):
            _side_by_side(ax, tables, shown, np.searchsorted(sizes, shown["n_cells"]), name)
            ax.set_xticks(range(len(sizes)), [f"{size:,} cells" for size in sizes])
            ax.set(xlim=(-0.5, len(sizes) - 0.5), title=shown["scenario"].iloc[0])
        axes[0].axhline(tables.alpha, color="black", ls="--", lw=0.8)
        if shown["power"].isna().all():
            axes[1].text(0.5, 0.5, "No gene is DE.", ha="center", transform=axes[1].transAxes)
    return figure


def by_sparsity(tables: Tables) -> Figure:
    """For each scenario, at the smallest size, where sparse genes are hardest to find."""
    keys = ["method", "scenario", "n_cells"]
    rows = tables["sparsity"].join(tables["summary"].set_index(keys)["extrapolated"], on=keys)
    rows = rows[rows["n_cells"] == rows.groupby("scenario")["n_cells"].transform("min")]
    bands = rows.groupby("zero_share_from")["zero_share_to"].first()
    figure, places = _by_scenario(tables, rows, 1)
    for (ax,), shown in places:
        slots = bands.index.get_indexer(shown["zero_share_from"])
        x, sampled = _side_by_side(ax, tables, shown, slots, "power"), shown["extrapolated"]
        ax.scatter(x[sampled], shown["baseline_power"][sampled], 16, GREY, "x", lw=0.8, zorder=4)
        labels = [f"{low:.0%} to {high:.0%} zeros" for low, high in bands.items()]
        ax.set_xticks(range(len(bands)), labels)
        ax.set(xlim=(-0.5, len(bands) - 0.5), title=describe(shown.iloc[0]))
    return figure


def _side_by_side(ax: Any, tables: Tables, rows: pd.DataFrame, slots: Any, name: str) -> pd.Series:
    """Draw each row's `name` in its slot of the x axis, methods in order. Gives the positions."""
    methods = [method for method in tables.colours if method in set(rows["method"])]
    x = slots + 0.8 * ((rows["method"].map(methods.index) + 0.5) / len(methods) - 0.5)
    for method, own in rows.groupby("method"):
        bars = error_bars(own, name)
        mark(ax, x[own.index], own[name], tables.colours[method], own["extrapolated"], yerr=bars)
    for border in range(max(slots) + 1):
        ax.axvline(border + 0.5, color=PALE, lw=0.8)
    ax.set(ylabel=_LABELS[name], ylim=(0, 1.03 if name == "power" else None))
    return x


def _by_scenario(tables: Tables, rows: pd.DataFrame, n_columns: int) -> tuple[Figure, list[Any]]:
    """A figure, and for each scenario its row of axes and its rows of the table."""
    groups = [shown for _, shown in rows.groupby("scenario", sort=False)]
    figure = Figure(figsize=(14, 1.9 * len(groups) + 1), layout="constrained")
    if not groups:
        say_empty(figure, _NO_TRUTH)
        return figure, []
    legend(figure, tables, rows, "on a sample of genes")
    grid = figure.subplots(len(groups), n_columns, squeeze=False)
    return figure, list(zip(grid, groups, strict=True))
