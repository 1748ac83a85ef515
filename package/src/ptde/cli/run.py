"""`ptde test` from start to end: check, load, test, write, sum up."""

import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

from ptde._compiled.workers import Workers, thread_count
from ptde.cli.load import depth_option, open_data, requested_genes
from ptde.cli.plots import plot_paths, write_plots
from ptde.cli.summary import describe_adjustment, summarise
from ptde.errors import InputError
from ptde.inputs.dataset import as_dataset
from ptde.io.matrices import files_of
from ptde.io.outputs import check_outputs, check_table_name, write_table
from ptde.tools.analysis import analyse
from ptde.tools.tables import result_table, trend_table

logger = logging.getLogger("ptde")


def run_test(args: Namespace) -> None:
    tables = [path for path in (args.output, args.trends) if path]
    for path in tables:
        check_table_name(path)
    inputs = _inputs(args)
    check_outputs(tables, inputs)
    pseudotime = _one_or_all(args.pseudotime)
    options: dict[str, Any] = {
        "genes": requested_genes(args),
        "depth": depth_option(args),
        "covariates": list(dict.fromkeys([*args.covariate, *args.batch])) or None,
        "weights": _one_or_all(args.weights),
        "min_weight": args.min_weight,
        "min_cells": args.min_cells,
        "workers": Workers(thread_count(args.n_jobs), not args.quiet),
    }

    with open_data(args) as adata:
        logger.info("%s: %s cells x %s genes.", args.data, f"{adata.n_obs:,}", f"{adata.n_vars:,}")
        plots = plot_paths(adata, pseudotime, options, args) if args.plots else {}
        check_outputs([*tables, *plots.values()], inputs)
        # The step under `association_test` and `trends`, so that one pass yields both tables.
        analysis = analyse(as_dataset(adata), pseudotime, **options)
        result = result_table(analysis)
        # Saved first, so that a failure or Ctrl-C in the extras does not cost the result.
        write_table(result.reset_index(), args.output)
        if args.trends:
            write_table(trend_table(analysis), args.trends)
        if args.plots:
            write_plots(adata, pseudotime, options, result, trend_table(analysis), plots)
    logger.info("%s\n%s", describe_adjustment(analysis), summarise(result))
    logger.info("Wrote %s.", ", ".join(str(path) for path in (*tables, args.plots) if path))


def _inputs(args: Namespace) -> list[Path]:
    others = [path for path in (args.cell_table, args.genes_file) if path]
    for path in (args.data, *others):
        if not path.exists():
            raise InputError(f"{path} does not exist.")
    return [*files_of(args.data), *others]


def _one_or_all(keys: list[str]) -> Any:
    """A lone key gives a table without a lineage column."""
    return keys[0] if len(keys) == 1 else keys or None
