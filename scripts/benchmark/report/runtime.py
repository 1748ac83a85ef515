"""Panel b: time against the number of cells."""

import numpy as np
import pandas as pd
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullFormatter

from benchmark.report.style import GREY, PALE, Tables, keys, mark, say_empty


def draw(figure: FigureBase, tables: Tables) -> None:
    runs, case = tables.in_focus(tables.measured), tables.case("focus")
    rows = runs.dropna(subset="cpu_seconds")
    stopped = runs[runs["status"].isin(["timeout", "out_of_memory"])]
    figure.suptitle(f"Time for {case['n_genes']:,} genes ({case['scenario']})")
    if rows.empty:
        return say_empty(figure, "No method finished.")
    sharded = (rows["wall_basis"] != "one process").any()
    titles = {
        "cpu_seconds": "CPU time",
        "wall_seconds": "Wall time" + (" (slowest shard, if sharded)" if sharded else ""),
    }
    sizes = pd.concat([rows, stopped])["n_cells"].unique()
    axes = figure.subplots(1, 2, sharey=True, subplot_kw={"xscale": "log", "yscale": "log"})
    for ax, (column, title) in zip(axes, titles.items(), strict=True):
        for method, own in rows.sort_values("n_cells").groupby("method"):
            colour = tables.colours[method]
            ax.plot(own["n_cells"], own[column], color=colour, lw=1.2)
            mark(ax, own["n_cells"], own[column], colour, own["extrapolated"])
        for order, (method, own) in enumerate(stopped.groupby("method")):
            top = {"transform": ax.get_xaxis_transform(), "color": tables.colours[method]}
            ax.plot(own["n_cells"], [0.97 - 0.04 * order] * len(own), "x", mew=1.5, **top)
        ax.set_xticks(sizes, [f"{size / 1000:g}k" if size >= 1000 else size for size in sizes])
        ax.set_xticks([], minor=True)
        ax.set(title=title, xlabel="Cells")
        ax.grid(axis="y", color=PALE)
    # Whole decades, so that the axis has numbers however close the times are.
    decades = np.log10(rows[list(titles)].to_numpy().clip(1e-6))
    axes[0].set_ylim(10 ** np.floor(decades.min() - 0.1), 10 ** np.ceil(decades.max() + 0.1))
    axes[0].set_ylabel("Seconds")
    axes[0].yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axes[0].yaxis.set_minor_formatter(NullFormatter())
    handles = keys(tables, pd.concat([rows, stopped]))
    if len(stopped):
        limits = " or ".join(sorted(stopped["status"].unique())).replace("_", " ")
        handles.append(Line2D([], [], color=GREY, marker="x", ls="", label=limits))
    if rows["extrapolated"].any():
        handles.append(Line2D([], [], color=GREY, marker="o", mfc="w", ls="", label="extrapolated"))
    figure.legend(handles=handles, loc="outside lower center", ncols=4, fontsize=8)
