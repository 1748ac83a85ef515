"""Panel b: time against the number of cells."""

from typing import Any

from matplotlib.ticker import FuncFormatter, NullFormatter

from benchmark.figures.style import PALE, Tables, legend, mark, say_empty


def draw(figure: Any, tables: Tables) -> None:
    rows, case = tables.in_focus("summary").dropna(subset="cpu_seconds"), tables.case("focus")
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
    axes[0].set_ylabel("Seconds")
    axes[0].yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axes[0].yaxis.set_minor_formatter(NullFormatter())
    legend(figure, tables, rows, "extrapolated")
