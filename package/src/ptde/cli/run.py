"""A command from start to end: check, load, test, write, sum up."""

import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from anndata import AnnData

from ptde import InputError, condition_test, lineage_test
from ptde._compiled.workers import thread_count
from ptde.cli.failures import Failures
from ptde.cli.load import compared_keys, depth_option, open_data, requested_genes, study_of_cells
from ptde.cli.plots import plot_paths, write_plots
from ptde.cli.summary import summarise
from ptde.design.bins import curve_bins
from ptde.design.order import mid_ranks
from ptde.inputs.types import Arguments
from ptde.io.matrices import files_of
from ptde.io.outputs import check_outputs, check_table_name, is_workbook, save_table
from ptde.io.writers import check_sheet_rows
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
    typed = [key for key in (*args.batch, *args.amount) if key not in compared_keys(args)]
    options: dict[str, Any] = {
        "genes": requested_genes(args),
        "depth": depth_option(args),
        "covariates": list(dict.fromkeys([*args.covariate, *typed])) or None,
        "weights": _one_or_all(args.weights),
        "min_weight": args.min_weight,
        "min_cells": args.min_cells,
        "min_fold_change": args.min_fold_change,
        "samples": args.samples if args.names_samples else ...,
        "values": args.values,
        "n_jobs": thread_count(args.n_jobs),
        "progress": not args.quiet,
    }

    with open_data(args) as adata:
        logger.info("%s: %s cells x %s genes.", args.data, f"{adata.n_obs:,}", f"{adata.n_vars:,}")
        plots = plot_paths(adata, pseudotime, options, args) if args.plots else {}
        check_outputs([*tables, *plots.values()], inputs)
        if args.trends and is_workbook(args.trends):
            check_sheet_rows(args.trends, _count_trend_rows(adata, pseudotime, options))
        result = _test(adata, pseudotime, options, args)
        # Saved first, so that Ctrl-C in the extras does not cost the result.
        failures, modules = Failures(), None
        with failures.postponed():
            save_table(result.table.reset_index(), args.output)
        if args.trends:
            with failures.postponed():
                label = "lineage" if "lineage" in result.table else None
                save_table(tidy_trends(result.trends, label), args.trends)
        if args.modules:
            with failures.postponed():
                modules = module_table(result, args.n_modules)
                save_table(modules.reset_index(), args.modules)
        if plots:
            with failures.postponed():
                curves = tidy_trends(result.trends, "lineage") if is_association else None
                write_plots(adata, pseudotime, options, result, curves, plots, modules, failures)
    logger.info("%s", summarise(result))
    failures.raise_any()
    logger.info("Wrote %s.", ", ".join(str(path) for path in (*tables, args.plots) if path))


def _test(
    adata: AnnData, pseudotime: str | list[str], options: dict[str, Any], args: Namespace
) -> Result:
    if args.command == "test":
        # The step under `association_test`, so that one pass yields the trends too.
        arguments = Arguments(adata, pseudotime, inferred=not args.measured_time, **options)
        return association_result(arguments)
    options = options | {"pairwise": args.pairwise, "match_times": not args.keep_times}
    if args.command == "lineages":
        return Result.read(lineage_test(adata, pseudotime, **options))
    options |= {"design": args.design, "contrast": _one_or_all(args.contrast)}
    table = condition_test(adata, pseudotime, args.condition, reference=args.reference, **options)
    return Result.read(table)


def _count_trend_rows(adata: AnnData, pseudotime: Any, options: dict[str, Any]) -> int:
    """Before the test. The cells that it leaves out may change a curve's points by a few."""
    n_points = 0
    for lineage in study_of_cells(adata, pseudotime, options).lineages:
        times = np.sort(lineage.times)
        elapsed = (times - times[0]) / np.ptp(times)
        ranks = mid_ranks(np.unique(times, return_counts=True)[1])
        n_points += int(curve_bins(times, elapsed, ranks)[0].max()) + 1
    return n_points * len(options["genes"] or adata.var_names)


def _inputs(args: Namespace) -> list[Path]:
    others = [path for path in (args.cell_table, args.sample_sheet, args.genes_file) if path]
    for path in (args.data, *others):
        if not path.exists():
            raise InputError(f"{path} does not exist.")
    return [*files_of(args.data), *others]


def _one_or_all(keys: list[str]) -> Any:
    """A lone key gives a table without a lineage column."""
    return keys[0] if len(keys) == 1 else keys or None
