"""The figures of `--plots`. matplotlib loads only when they are asked for."""

import logging
import re
from argparse import Namespace
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ptde.cli.failures import Failures
from ptde.cli.load import study_of_cells
from ptde.errors import InputError
from ptde.io.outputs import replacing
from ptde.notices import collect_notices
from ptde.result import Result
from ptde.tools.association import depth_score

logger = logging.getLogger("ptde")
Paths = dict[tuple[str, str], Path]  # by kind of plot and lineage
_MOST_PANELS, _MOST_ROWS = 12, 50


def plot_paths(adata: AnnData, pseudotime: Any, options: dict, args: Namespace) -> Paths:
    """Lineages that are compared share their figures, which the name "" stands for."""
    endings = {"": ""} if args.command == "lineages" else _endings(adata, pseudotime, options)
    if args.command == "test":
        kinds = ["genes", "heatmap", "depth"]
    else:
        kinds = ["genes", "samples"] if args.samples else ["genes"]
    paths = {("qq", ""): args.plots / f"qq.{args.plot_format}"}
    for name, ending in endings.items():
        for kind in kinds:
            paths[kind, name] = args.plots / f"{kind}{ending}.{args.plot_format}"
    return paths


def _endings(adata: AnnData, pseudotime: Any, options: dict) -> dict[str, str]:
    """What each lineage adds to a file's name."""
    study = study_of_cells(adata, pseudotime, options)
    # The number keeps names apart that differ only in what a file name cannot hold.
    labels = [re.sub(r"[^\w.-]+", "_", each.name)[:50] for each in study.lineages]
    return {
        each.name: f"-{number}-{label}" if study.has_lineage_column else ""
        for number, (each, label) in enumerate(zip(study.lineages, labels, strict=True), 1)
    }


def write_plots(
    adata: AnnData,
    pseudotime: Any,
    options: dict,
    result: Result,
    curves: pd.DataFrame | None,
    paths: Paths,
    modules: pd.DataFrame | None,
    failures: Failures,
) -> None:
    """A comparison has no `curves`, so its plots fit their own."""
    from ptde import pl

    cells = {key: options[key] for key in ("weights", "min_weight")}
    of_curves = {"n_jobs": options["n_jobs"]} if curves is None else {"trends": curves, **cells}

    @cache
    def depth() -> Any:
        if options["depth"] not in (None, "auto"):
            return options["depth"]
        with collect_notices(quiet=True):
            score = depth_score(adata, values=options["values"], n_jobs=options["n_jobs"])
        return score.rename("Depth score")

    def draw(kind: str, lineage: str) -> Any:
        if kind == "qq":
            return pl.qq(result)
        if kind == "depth":
            return pl.depth(adata, pseudotime, depth=depth(), lineage=lineage, **cells)
        most = _MOST_ROWS if kind == "heatmap" else _MOST_PANELS
        shown = {"result": result, "n_genes": most, "lineage": lineage or None, **of_curves}
        if kind == "heatmap" and modules is not None and adata.var_names.is_unique:
            return pl.heatmap(adata, pseudotime, modules=modules, **shown)
        # A short list of the user's is drawn whole, significant or not.
        genes = options["genes"] if len(options["genes"] or ()) <= most else None
        return getattr(pl, kind)(adata, pseudotime, genes, **shown)

    for (kind, lineage), path in paths.items():
        with failures.postponed():
            _write_figure(path, partial(draw, kind, lineage))


def _write_figure(path: Path, draw: Callable[[], Any]) -> None:
    """`draw` returns axes. A plot with nothing to show says why, and so replaces an earlier one."""
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    try:
        figure = np.ravel(draw())[0].figure
    except InputError as error:
        reason = str(error).split(". ")[0].rstrip(".")
        logger.warning("%s is blank. %s.", path, reason)
        figure = plt.figure(figsize=(5, 1.5))
        figure.text(0.5, 0.5, f"{reason}.", ha="center", wrap=True, parse_math=False)
    figure.set_dpi(150)
    if layout := figure.get_layout_engine():  # left in place, it would draw everything twice
        layout.execute(figure)
        figure.set_layout_engine(None)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=figure.dpi)
    plt.close(figure)
