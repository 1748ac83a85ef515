"""Panels e and f: the case study's trajectory, and which methods find the same genes."""

import matplotlib
import numpy as np
from matplotlib.figure import FigureBase
from scipy.ndimage import gaussian_filter1d

from benchmark.report.style import GREY, PALE, Tables, describe, say_empty
from benchmark.scoring.claims import SPARSE

_MOST_SETS = 12


def draw_trajectory(figure: FigureBase, tables: Tables) -> None:
    cells, ax = tables["embedding"], figure.subplots()
    dots = {"s": np.clip(10_000 / len(cells), 1, 14), "lw": 0, "rasterized": True}
    if "cell_type" in cells:
        order = cells.groupby("cell_type")["pseudotime"].median().sort_values().index
        palette = matplotlib.colormaps["turbo"](np.linspace(0.08, 0.92, len(order)))
        keys = [
            ax.scatter("x", "y", data=cells[cells["cell_type"] == name], color=colour, **dots)
            for name, colour in zip(order, palette, strict=True)
        ]
        key = ax.legend(keys, order, loc="center left", bbox_to_anchor=(1, 0.5), markerscale=2)
        for text in key.get_texts():
            text.set_parse_math(False)
    else:
        figure.colorbar(
            ax.scatter("x", "y", c="pseudotime", data=cells, **dots), label="Pseudotime"
        )
    ordered = cells.sort_values("pseudotime", kind="stable")[["x", "y"]].to_numpy()
    curve = gaussian_filter1d(ordered, len(cells) / 30, axis=0)
    ax.plot(*curve.T, color="black", lw=2)
    ax.annotate(
        "",
        curve[-1],
        curve[-len(curve) // 25],
        arrowprops={"arrowstyle": "-|>", "color": "black", "mutation_scale": 20},
    )
    space = cells["space"].iloc[0]
    ax.set(xlabel=f"{space} 1", ylabel=f"{space} 2", xticks=[], yticks=[])
    figure.suptitle(f"Cells and their trajectory ({describe(tables.case('case_study'))})")


def draw_overlap(figure: FigureBase, tables: Tables) -> None:
    """An UpSet plot: a bar for each set of methods, counting the genes that just they find."""
    everything = tables["overlap"].astype({"found_by": str, "among": str})
    figure.suptitle(f"Genes found at q < {tables.alpha:g} ({describe(tables.case('case_study'))})")
    if everything.empty:
        return say_empty(figure, "No method found a gene.")
    sets = everything.nlargest(_MOST_SETS, "n_genes")
    methods, x = sets["among"].iloc[0].split(), np.arange(len(sets))
    bars, dots = figure.subplots(2, 1, sharex=True, height_ratios=[8, len(methods) + 1])

    sparse = sets["n_genes"] * sets["sparse_share"]
    whole = bars.bar(x, sets["n_genes"], 0.7, color="#39424c", label="other genes")
    bars.bar(x, sparse, 0.7, color="#b9c1c9", label=f"zero in over {SPARSE:.0%} of cells")
    bars.bar_label(whole, size=8)
    bars.set_ylabel(f"Genes, of the {sets['genes_shared'].iloc[0]:,}\nthat all methods tested")
    bars.locator_params(axis="y", integer=True)
    bars.margins(y=0.25)  # room for the legend
    bars.tick_params(bottom=False)
    bars.legend(fontsize=8)

    for column, names in enumerate(sets["found_by"].str.split()):
        rows = [methods.index(name) for name in names]
        dots.scatter([column] * len(methods), range(len(methods)), 40, PALE)
        dots.plot([column] * len(rows), rows, color=GREY, lw=1)
        dots.scatter([column] * len(rows), rows, 40, [tables.colours[n] for n in names], zorder=3)
    finders = everything["found_by"].str.split()
    totals = [everything["n_genes"][finders.map(lambda s, m=m: m in s)].sum() for m in methods]
    dots.set_yticks(
        range(len(methods)), [f"{m} ({n:,})" for m, n in zip(methods, totals, strict=True)]
    )
    dots.set(xticks=[], ylim=(len(methods) - 0.5, -0.5), frame_on=False)
    dots.tick_params(left=False)
    if len(everything) > len(sets):
        dots.set_xlabel(f"The {len(sets)} largest of {len(everything)} sets")
