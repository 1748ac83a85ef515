"""The figures of `--plots`. matplotlib loads only when they are asked for."""

import logging
import re
from argparse import Namespace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ptde import pl
from ptde.errors import InputError
from ptde.inputs.dataset import as_dataset
from ptde.inputs.lineages import find_lineages
from ptde.io.outputs import replacing
from ptde.notices import collect_notices
from ptde.result import AnyResult
from ptde.tools.association import depth_score

logger = logging.getLogger("ptde")
Paths = dict[tuple[str, str], Path]  # by kind of plot and lineage
_MOST_PANELS, _MOST_ROWS = 12, 50


def plot_paths(adata: AnnData, pseudotime: Any, options: dict, args: Namespace) -> Paths:
    with collect_notices(quiet=True):
        lineages, several = find_lineages(
            as_dataset(adata), pseudotime, options["weights"], options["min_weight"]
        )
    paths = {("qq", ""): args.plots / f"qq.{args.plot_format}"}
    for number, lineage in enumerate(lineages, 1):
        # The number keeps names apart that differ only in what a file name cannot hold.
        label = re.sub(r"[^\w.-]+", "_", lineage.name)[:50]
        ending = f"-{number}-{label}" if several else ""
        for kind in ("genes", "heatmap", "depth"):
            paths[kind, lineage.name] = args.plots / f"{kind}{ending}.{args.plot_format}"
    return paths


def write_plots(
    adata: AnnData,
    pseudotime: Any,
    options: dict,
    result: AnyResult,
    curves: pd.DataFrame,
    paths: Paths,
) -> None:
    """Write every path. A plot with nothing to show says why, and so replaces an earlier one."""
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    cells = {key: options[key] for key in ("weights", "min_weight")}

    @cache
    def depth() -> Any:
        if options["depth"] not in (None, "auto"):
            return options["depth"]
        with collect_notices(quiet=True):
            return depth_score(adata, n_jobs=options["workers"].count).rename("Depth score")

    def draw(kind: str, lineage: str) -> Any:
        if kind == "qq":
            return pl.qq(result)
        if kind == "depth":
            return pl.depth(adata, pseudotime, depth=depth(), lineage=lineage, **cells)
        plot, most = (pl.genes, _MOST_PANELS) if kind == "genes" else (pl.heatmap, _MOST_ROWS)
        # A short list of the user's is drawn whole, significant or not.
        genes = options["genes"] if len(options["genes"] or ()) <= most else None
        shown = {"result": result, "trends": curves, "n_genes": most, "lineage": lineage}
        return plot(adata, pseudotime, genes, **shown, **cells)

    for (kind, lineage), path in paths.items():
        try:
            figure = np.ravel(draw(kind, lineage))[0].figure
        except InputError as error:
            reason = str(error).split(". ")[0].rstrip(".")
            logger.warning("%s is blank. %s.", path, reason)
            figure = plt.figure(figsize=(5, 1.5))
            figure.text(0.5, 0.5, f"{reason}.", ha="center", wrap=True, parse_math=False)
        with replacing(path) as draft:
            figure.savefig(draft, dpi=150)
        plt.close(figure)
