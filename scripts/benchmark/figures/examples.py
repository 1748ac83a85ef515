"""Panel a: example genes along pseudotime."""

from typing import Any

import ptde
from benchmark.figures.style import Tables, describe


def draw(figure: Any, tables: Tables) -> None:
    result, cells = tables["examples"].set_index("gene"), tables["example_cells"]
    counts = cells.filter(like="counts_").set_axis(result.index, axis=1)
    axes = figure.subplots(2, 2, sharex=True).ravel()
    ptde.pl.genes(
        counts,
        cells["pseudotime"].to_numpy(),
        list(result.index),
        result=result,
        ax=axes[: len(result)],
        depth=cells["depth"].to_numpy(),
    )
    for ax, is_de in zip(axes, result["is_de"], strict=False):
        truth = {1: "truly DE", 0: "truly null"}.get(is_de, "")
        ax.set_ylabel(f"Counts ({truth})" if truth else "Counts")
    for ax in axes[:2]:
        ax.set_xlabel("")
    figure.suptitle(f"Example genes ({describe(tables.case('focus'))})")
