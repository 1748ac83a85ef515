"""Gather what the options name into one AnnData."""

import logging
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from anndata import AnnData

from ptde.errors import InputError, ReadError, reading, some_of, unknown_name
from ptde.inputs.dataset import as_numbers
from ptde.io.cell_table import CellTable
from ptde.io.delimited import open_text
from ptde.io.matrices import kind_of, open_file

logger = logging.getLogger("ptde")


def depth_option(args: Namespace) -> str | None:
    return None if args.depth.lower() == "none" else args.depth


def requested_genes(args: Namespace) -> list[str] | None:
    genes = list(args.genes)
    if args.genes_file:
        with reading(args.genes_file, "a list of genes"), open_text(args.genes_file) as lines:
            names = (line.strip().strip('"') for line in lines if not line.startswith("# "))
            listed = list(filter(None, names))
        if not listed:
            raise InputError(f"{args.genes_file} lists no genes.")
        genes += listed
    return list(dict.fromkeys(genes)) or None


@contextmanager
def open_data(args: Namespace) -> Iterator[AnnData]:
    """Yield the matrix, with every key of `args` in its obs or obsm."""
    keys = [*args.pseudotime, *args.weights, *args.covariate, *args.batch, *args.amount]
    keys += filter(None, [args.condition, args.samples])
    if depth_option(args) not in (None, "auto"):
        keys.append(args.depth)
    table = _cell_table(args, keys)
    own_keys = [key for key in keys if table is None or key not in table.columns]
    if table and kind_of(args.data) in ("text", "10x"):
        for key in own_keys:
            if key not in table.headings:
                raise table.lacks(key)

    with open_file(
        args.data,
        own_keys,
        table,
        layer=args.layer,
        use_raw=args.use_raw,
        cells_in=args.cells_in,
        progress=not args.quiet,
    ) as adata:
        if table:
            _join(adata, table, args)
        for key in args.batch:
            adata.obs[key] = _column(adata, key, "--batch").astype("category")
        for key in args.amount:
            adata.obs[key] = as_numbers(_column(adata, key, "--amount"), repr(key))
        for key in args.pseudotime if args.time_order else ():
            adata.obs[key] = _ordered(_column(adata, key, "--time-order"), args.time_order)
        try:
            yield adata
        except ReadError as error:  # a large matrix is read only during the test
            raise ReadError(f"Cannot read {args.data}: {error.__cause__}") from error


def _cell_table(args: Namespace, keys: list[str]) -> CellTable | None:
    if args.cell_table:
        table = CellTable(args.cell_table, keys, args.cell_column)
        if not table.headings:
            raise table.lacks(keys[0])
        return table
    if args.cell_column or args.skip_unlisted:
        raise InputError("--cell-column and --skip-unlisted need --cell-table.")
    first = args.pseudotime[0]
    if Path(first).suffix and Path(first).is_file():
        raise InputError(f"--pseudotime takes a column. Use --cell-table {first} --pseudotime KEY.")
    return None


def _join(adata: AnnData, table: CellTable, args: Namespace) -> None:
    labels = [*args.batch, *(args.pseudotime if args.time_order else ())]
    labels += filter(None, [args.samples])
    joined = table.join(adata.obs_names, labels=labels, skip_unlisted=args.skip_unlisted)
    for key in joined:
        heading = table.headings.get(key)
        if key in adata.obs or key in adata.obsm:
            if heading != key:  # only a column that was asked for by its exact name overrides
                continue
            logger.info("Using %r from %s, not from obs.", key, table.path)
        elif heading not in (None, key):
            logger.info("Using column %r of %s as %r.", heading, table.path, key)
        # Text has no dtype. Whole numbers may be labels, which the test asks about for integers.
        may_label = key in (*args.covariate, args.condition)
        adata.obs[key] = _whole_as_integers(joined[key]) if may_label else joined[key]


def _whole_as_integers(column: pd.Series) -> pd.Series:
    is_whole = column.dtype.kind == "f" and (column.dropna() % 1 == 0).all()
    return column.astype("Int64") if is_whole and column.abs().max() < 2**53 else column


def _column(adata: AnnData, key: str, option: str) -> pd.Series:
    if key not in adata.obs:
        raise unknown_name(f"column for {option} named", key, adata.obs)
    return adata.obs[key]


def _ordered(times: pd.Series, order: list[str]) -> pd.Categorical:
    if len(set(order)) < len(order):
        raise InputError("--time-order names a time point twice.")
    labels = times.astype("string")
    unplaced = [label for label in labels.dropna().unique() if label not in order]
    if unplaced:
        raise InputError(f"--time-order lacks {some_of(unplaced)}, found in {times.name!r}.")
    return pd.Categorical(labels, categories=order, ordered=True)
