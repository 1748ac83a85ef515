"""Panel c: each method's null p-values against uniform ones."""

from math import ceil
from typing import Any

import numpy as np

from benchmark.claims import nearest_to
from benchmark.figures.style import GREY, Tables, describe, say_empty

_CEILING = 6  # -log10 p; smaller p-values are drawn there, as triangles


def draw(figure: Any, tables: Tables) -> None:
    case, points = tables.case("focus"), tables["qq"]
    rows = nearest_to(tables.in_focus("summary").dropna(subset="ks_pvalue"), case["n_cells"])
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
        expected = -np.log10(own["expected"])
        observed = -np.log10(own["observed"].clip(lower=10.0**-_CEILING))
        for shape, chosen in (("o", observed < _CEILING), ("^", observed >= _CEILING)):
            ax.scatter(
                expected[chosen], observed[chosen], 9, [tables.colours[row.method]], shape, lw=0
            )
        ax.axline((0, 0), slope=1, color=GREY, lw=0.8)
        size = "" if row.n_cells == case["n_cells"] else f"\nat {row.n_cells:,} cells"
        ax.set_title(row.method, size=8.5)
        note = f"KS p = {row.ks_pvalue:.2g}\n{row.n_null:,.0f} genes{size}"
        ax.text(0.04, 0.98, note, transform=ax.transAxes, va="top", size=7.5)
        ax.tick_params(labelbottom=True)
    top = min(_CEILING, ceil(max(ax.dataLim.ymax for ax in figure.axes)))
    grid[0, 0].set_ylim(0, top * 1.45)  # the notes stand above the points
    grid[0, 0].set_yticks(range(0, top + 1, 1 + top // 4))
    figure.supxlabel("Expected \N{MINUS SIGN}log10 p", size=9)
    figure.supylabel("Observed \N{MINUS SIGN}log10 p", size=9)
