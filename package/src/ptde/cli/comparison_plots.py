"""The figures of `--plots` for conditions and lineages."""

from argparse import Namespace
from functools import partial
from typing import Any

from anndata import AnnData

from ptde import pl
from ptde.cli.plots import Paths, lineage_endings, write_figure
from ptde.result import Result

_MOST_PANELS = 12


def comparison_paths(
    adata: AnnData, pseudotime: str | list[str], options: dict[str, Any], args: Namespace
) -> Paths:
    """Lineages that are compared share their figures, which the name "" stands for."""
    endings = (
        {"": ""} if args.command == "lineages" else lineage_endings(adata, pseudotime, options)
    )
    paths = {("qq", ""): args.plots / f"qq.{args.plot_format}"}
    for kind in ("genes", "samples") if args.samples else ("genes",):
        for name, ending in endings.items():
            paths[kind, name] = args.plots / f"{kind}{ending}.{args.plot_format}"
    return paths


def write_comparison_plots(
    adata: AnnData,
    pseudotime: str | list[str],
    options: dict[str, Any],
    result: Result,
    paths: Paths,
) -> None:
    # A short list of the user's is drawn whole, significant or not.
    genes = options["genes"] if len(options["genes"] or ()) <= _MOST_PANELS else None

    def draw(kind: str, lineage: str) -> Any:
        if kind == "qq":
            return pl.qq(result)
        shown: dict[str, Any] = {"n_genes": _MOST_PANELS, "n_jobs": options["n_jobs"]}
        plot = pl.genes if kind == "genes" else pl.samples
        return plot(adata, pseudotime, genes, result=result, lineage=lineage or None, **shown)

    for (kind, lineage), path in paths.items():
        write_figure(path, partial(draw, kind, lineage))
