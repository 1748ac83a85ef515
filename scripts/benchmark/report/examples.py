"""Panel a: example genes along pseudotime, each with the paper's test."""

import numpy as np
from matplotlib.figure import FigureBase
from scipy.ndimage import gaussian_filter1d

from benchmark.report.style import GREY, Tables, describe

_MOST_DOTS = 2000


def draw(figure: FigureBase, tables: Tables) -> None:
    cells = tables["example_cells"].sort_values("pseudotime")
    dots = cells.iloc[:: 1 + len(cells) // _MOST_DOTS]
    axes = figure.subplots(2, 2, sharex=True).ravel()
    for index, (ax, gene) in enumerate(zip(axes, tables["examples"].itertuples(), strict=False)):
        counts = f"counts_{index}"
        ax.scatter(dots["pseudotime"], np.log1p(dots[counts]), 4, GREY, lw=0, rasterized=True)
        mean = gaussian_filter1d(cells[counts].to_numpy(float), len(cells) / 30)
        ax.plot(cells["pseudotime"], np.log1p(mean), color="black")
        truth = {1: ", DE", 0: ", null"}.get(gene.is_de, "")
        p = f"{gene.pvalue:.2f}" if gene.pvalue >= 0.01 else f"1e{gene.log10_pvalue:.0f}"
        ax.set_title(f"{gene.gene}{truth}: t* = {gene.tau_star:.2g}, p = {p}", parse_math=False)
    figure.supxlabel("Pseudotime", size=9)
    figure.supylabel("log(1 + counts)", size=9)
    figure.suptitle(f"Example genes ({describe(tables.case('focus'))})")
