"""Panel d, and FDR and power by size and by sparsity."""

from math import ceil
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from benchmark.claims import nearest_to
from benchmark.figures.style import (
    GREY,
    Tables,
    cell_axis,
    describe,
    error_bars,
    legend,
    mark,
    say_empty,
)

_LABELS = {"fdr": "FDR", "power": "Power"}
_NO_TRUTH = "No finished run has a known truth."
_COLUMNS = 4
_SAMPLE = "on a sample of genes"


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
        ax.grid(axis="x", color="#e4e8ec")
    axes[0].axvline(tables.alpha, color="black", ls="--", lw=0.8)
    axes[0].set_xlim(left=0)
    axes[1].set_xlim(0, 1.03)
    axes[0].set_yticks(
        range(len(rows)), [_label(row, case["n_cells"]) for row in rows.itertuples()]
    )
    axes[0].set_ylim(len(rows) - 0.4, -0.6)
    if crosses := axes[0].get_legend_handles_labels()[0]:
        figure.legend(handles=crosses[:1], loc="outside lower right", fontsize=8)


def _label(row: Any, n_cells: int) -> str:
    notes = [f"{row.genes_scored:,.0f} genes"] if row.extrapolated else []
    notes += [f"{row.n_cells:,} cells"] if row.n_cells != n_cells else []
    return "\n".join(filter(None, [row.method, ", ".join(notes)]))


def by_size(tables: Tables) -> Figure:
    rows = tables["summary"].dropna(subset="fdr")
    scenarios = list(rows.groupby("scenario", sort=False))
    figure, grid = _grid(len(scenarios), len(_LABELS))
    for axes, (scenario, shown) in zip(grid, scenarios, strict=True):
        methods = list(shown.sort_values("n_cells").groupby("method", sort=False))
        order = [method for method in tables.colours if method in dict(methods)]
        for ax, name in zip(axes, _LABELS, strict=True):
            for method, own in methods:
                x, colour = own["n_cells"] * 1.4 ** _dodge(order, method), tables.colours[method]
                ax.plot(x, own[name], color=colour, lw=0.8)
                mark(ax, x, own[name], colour, own["extrapolated"], yerr=error_bars(own, name))
            ax.set(xscale="log", ylabel=_LABELS[name], title=scenario)
            ax.set_xlim(shown["n_cells"].min() / 1.3, shown["n_cells"].max() * 1.3)
            cell_axis(ax.xaxis, shown["n_cells"])
        axes[0].axhline(tables.alpha, color="black", ls="--", lw=0.8)
        axes[0].set_ylim(bottom=0)
        axes[1].set_ylim(0, 1.03)
        if shown["power"].isna().all():
            axes[1].clear()
            axes[1].set_axis_off()
            axes[1].text(0.5, 0.5, "No gene is DE.", ha="center", color=GREY)
    if scenarios:
        legend(figure, tables, rows, _SAMPLE)
    return figure


def by_sparsity(tables: Tables) -> Figure:
    """For each scenario, at the smallest size, where sparse genes are hardest to find."""
    keys = ["method", "scenario", "n_cells"]
    rows = tables["sparsity"].join(tables["summary"].set_index(keys)["extrapolated"], on=keys)
    rows = rows[rows["n_cells"] == rows.groupby("scenario")["n_cells"].transform("min")]
    scenarios = list(rows.groupby("scenario", sort=False))
    bins = sorted(set(zip(rows["zero_share_from"], rows["zero_share_to"], strict=True)))
    figure, grid = _grid(len(scenarios), 1)
    for (ax,), (_, shown) in zip(grid, scenarios, strict=True):
        order = list(shown["method"].unique())
        for method, own in shown.groupby("method"):
            x = np.searchsorted([low for low, _ in bins], own["zero_share_from"])
            x, colour = x + 0.6 * _dodge(order, method), tables.colours[method]
            ax.plot(x, own["power"], color=colour, lw=0.8)
            mark(ax, x, own["power"], colour, own["extrapolated"], yerr=error_bars(own, "power"))
            if own["extrapolated"].any():
                ax.scatter(x, own["baseline_power"], 16, GREY, "x", lw=0.8, zorder=4)
        labels = [f"{100 * low:.0f}\N{EN DASH}{100 * high:.0f}" for low, high in bins]
        ax.set_xticks(range(len(bins)), labels)
        ax.set(xlabel="Cells with a zero (%)", ylabel="Power", ylim=(0, 1.03))
        ax.set_title(describe(shown.iloc[0]))
    if scenarios:
        legend(figure, tables, rows, _SAMPLE)
    return figure


def _dodge(methods: list[str], method: str) -> float:
    """From -0.5 to 0.5, so that the methods' error bars stand side by side."""
    return (methods.index(method) + 0.5) / len(methods) - 0.5


def _grid(n_scenarios: int, stacked: int) -> tuple[Figure, list[Any]]:
    """A column of `stacked` axes for each scenario, wrapped into rows."""
    n_rows = max(1, ceil(n_scenarios / _COLUMNS))
    n_columns = max(1, ceil(n_scenarios / n_rows))
    figure = Figure(
        figsize=(max(7, 3.5 * n_columns), 2.6 * stacked * n_rows + 0.8), layout="constrained"
    )
    if not n_scenarios:
        say_empty(figure, _NO_TRUTH)
    cells = figure.add_gridspec(n_rows * stacked, n_columns)
    places = [divmod(index, n_columns) for index in range(n_scenarios)]
    return figure, [
        [figure.add_subplot(cells[row * stacked + level, column]) for level in range(stacked)]
        for row, column in places
    ]
