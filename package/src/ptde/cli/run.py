"""A command from start to end: check, load, test, write, sum up."""

import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

from anndata import AnnData

from ptde import InputError, condition_test, lineage_test
from ptde._compiled.workers import thread_count
from ptde.cli.load import depth_option, open_data, requested_genes
from ptde.cli.plots import plot_paths, write_plots
from ptde.cli.summary import summarise
from ptde.inputs.types import Arguments
from ptde.io.matrices import files_of
from ptde.io.outputs import check_outputs, check_table_name, write_table
from ptde.result import Result
from ptde.tools.association import association_result
from ptde.tools.modules import check_n_modules, module_table
from ptde.tools.tables import tidy_trends

logger = logging.getLogger("ptde")


def run(args: Namespace) -> None:
    tables = [path for path in (args.output, args.trends, args.modules) if path]
    for path in tables:
        check_table_name(path)
    is_association = args.command == "test"
    if is_association and args.n_modules is not None:
        if not args.modules:
            raise InputError("--n-modules needs --modules.")
        check_n_modules(args.n_modules)
    inputs = _inputs(args)
    check_outputs(tables, inputs)
    pseudotime = _one_or_all(args.pseudotime)
    options: dict[str, Any] = {
        "genes": requested_genes(args),
        "depth": depth_option(args),
        "covariates": list(dict.fromkeys([*args.covariate, *args.batch, *args.amount])) or None,
        "weights": _one_or_all(args.weights),
        "min_weight": args.min_weight,
        "min_cells": args.min_cells,
        "min_fold_change": args.min_fold_change,
        "samples": args.samples,
        "values": args.values,
        "n_jobs": thread_count(args.n_jobs),
        "progress": not args.quiet,
    }

    with open_data(args) as adata:
        logger.info("%s: %s cells x %s genes.", args.data, f"{adata.n_obs:,}", f"{adata.n_vars:,}")
        plots = plot_paths(adata, pseudotime, options, args) if args.plots else {}
        check_outputs([*tables, *plots.values()], inputs)
        result = _test(adata, pseudotime, options, args)
        # Saved first, so that a failure or Ctrl-C in the extras does not cost the result.
        write_table(result.table.reset_index(), args.output)
        if args.trends:
            label = "lineage" if "lineage" in result.table else None
            write_table(tidy_trends(result.trends, label), args.trends)
        modules = module_table(result, args.n_modules) if args.modules else None
        if modules is not None:
            write_table(modules.reset_index(), args.modules)
        if plots:
            curves = tidy_trends(result.trends, "lineage") if is_association else None
            write_plots(adata, pseudotime, options, result, curves, plots, modules)
    logger.info("%s", summarise(result))
    logger.info("Wrote %s.", ", ".join(str(path) for path in (*tables, args.plots) if path))


def _test(
    adata: AnnData, pseudotime: str | list[str], options: dict[str, Any], args: Namespace
) -> Result:
    if args.command == "test":
        # The step under `association_test`, so that one pass yields the trends too.
        arguments = Arguments(adata, pseudotime, inferred=not args.measured_time, **options)
        return association_result(arguments)
    if args.command == "lineages":
        return Result.read(lineage_test(adata, pseudotime, pairwise=args.pairwise, **options))
    table = condition_test(adata, pseudotime, args.condition, reference=args.reference, **options)
    return Result.read(table)


def _inputs(args: Namespace) -> list[Path]:
    others = [path for path in (args.cell_table, args.sample_sheet, args.genes_file) if path]
    for path in (args.data, *others):
        if not path.exists():
            raise InputError(f"{path} does not exist.")
    return [*files_of(args.data), *others]


def _one_or_all(keys: list[str]) -> Any:
    """A lone key gives a table without a lineage column."""
    return keys[0] if len(keys) == 1 else keys or None
