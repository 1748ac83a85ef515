"""Panel b: time against the number of cells."""

import numpy as np
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullFormatter

from benchmark.report.style import GREY, PALE, Tables, keys, mark, say_empty


def draw(figure: FigureBase, tables: Tables) -> None:
    rows, case = tables.in_focus(tables.measured).dropna(subset="cpu_seconds"), tables.case("focus")
    figure.suptitle(f"Time for {case['n_genes']:,} genes ({case['scenario']})")
    if rows.empty:
        return say_empty(figure, "No method finished.")
    sharded = (rows["wall_basis"] != "one process").any()
    titles = {
        "cpu_seconds": "CPU time",
        "wall_seconds": "Wall time" + (" (slowest shard, if sharded)" if sharded else ""),
    }
    sizes = rows["n_cells"].unique()
    axes = figure.subplots(1, 2, sharey=True, subplot_kw={"xscale": "log", "yscale": "log"})
    for ax, (column, title) in zip(axes, titles.items(), strict=True):
        for method, own in rows.sort_values("n_cells").groupby("method"):
            colour = tables.colours[method]
            ax.plot(own["n_cells"], own[column], color=colour, lw=1.2)
            mark(ax, own["n_cells"], own[column], colour, own["extrapolated"])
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
    handles = keys(tables, rows)
    if rows["extrapolated"].any():
        handles.append(Line2D([], [], color=GREY, marker="o", mfc="w", ls="", label="extrapolated"))
    figure.legend(handles=handles, loc="outside lower center", ncols=4, fontsize=8)
