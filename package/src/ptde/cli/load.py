"""Gather what the options name into one AnnData."""

import logging
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData

from ptde.errors import InputError, ReadError, reading, some_of, unknown_name
from ptde.inputs.dataset import as_numbers
from ptde.inputs.formula import columns_of
from ptde.inputs.study import Study
from ptde.inputs.types import CellOptions
from ptde.io.cell_table import CellTable
from ptde.io.delimited import open_text
from ptde.io.keyed_table import KeyedTable
from ptde.io.matrices import kind_of, open_file
from ptde.io.numbers import is_missing
from ptde.io.sample_sheet import SampleSheet
from ptde.tools.view import find_view

logger = logging.getLogger("ptde")


def depth_option(args: Namespace) -> str | None:
    return None if args.depth.lower() == "none" else args.depth


def compared_keys(args: Namespace) -> list[str]:
    """--batch and --amount only say what kind these are, and do not make them covariates."""
    return columns_of(args.design) if args.design else list(filter(None, [args.condition]))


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
    keys += filter(None, [*compared_keys(args), args.samples])
    if depth_option(args) not in (None, "auto"):
        keys.append(args.depth)
    sheet = _sample_sheet(args, keys)
    if sheet:
        keys.append(sheet.sample_key)
    table = _cell_table(args, keys)
    supplied = [*(table.columns if table else ()), *(sheet.headings if sheet else ())]
    own_keys = [key for key in keys if key not in supplied]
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
        kinds = _kinds_of_keys(args)
        if table:
            _add_columns(adata, table, table.join(adata.obs_names, **kinds))
        if sheet:
            samples = _column(adata, sheet.sample_key, "--sample-sheet")
            _add_columns(adata, sheet, sheet.join_cells(samples, **kinds))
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


def study_of_cells(adata: AnnData, pseudotime: Any, options: dict[str, Any]) -> Study:
    """A study of the cells alone, which is enough to plan the outputs."""
    cells = CellOptions(weights=options["weights"], min_weight=options["min_weight"])
    return find_view(adata, pseudotime, cells).study


def _cell_table(args: Namespace, keys: list[str]) -> CellTable | None:
    if args.cell_table:
        table = CellTable(args.cell_table, keys, args.cell_column, args.skip_unlisted)
        if not table.headings:
            raise table.lacks(keys[0])
        return table
    if args.cell_column or args.skip_unlisted:
        raise InputError("--cell-column and --skip-unlisted need --cell-table.")
    first = args.pseudotime[0]
    if Path(first).suffix and Path(first).is_file():
        raise InputError(f"--pseudotime takes a column. Use --cell-table {first} --pseudotime KEY.")
    return None


def _sample_sheet(args: Namespace, keys: list[str]) -> SampleSheet | None:
    if not args.sample_sheet:
        if args.sheet_key:
            raise InputError("--sheet-key needs --sample-sheet.")
        return None
    if not (sample_key := args.sheet_key or args.samples):
        raise InputError("--sample-sheet needs --samples or --sheet-key, to find each cell's row.")
    return SampleSheet(args.sample_sheet, keys, sample_key)


def _kinds_of_keys(args: Namespace) -> dict[str, list[str]]:
    """The keys that the options declare to be labels, and those that may be labels or amounts."""
    labels = [*args.batch, *(args.pseudotime if args.time_order else ())]
    labels += filter(None, [args.samples, args.sheet_key, args.reference and args.condition])
    numbers = [*args.amount, *args.pseudotime, *args.weights, args.depth]
    either = [key for key in (*args.covariate, *compared_keys(args)) if key not in numbers]
    return {"labels": labels, "either": either}


def _add_columns(adata: AnnData, table: KeyedTable, joined: pd.DataFrame) -> None:
    for key in joined:
        heading = table.headings.get(key)
        if key in adata.obs or key in adata.obsm:
            if heading != key:  # only a column that was asked for by its exact name overrides
                continue
            logger.info("Using %r from %s, not from obs.", key, table.path)
        elif heading not in (None, key):
            logger.info("Using column %r of %s as %r.", heading, table.path, key)
        adata.obs[key] = joined[key]


def _column(adata: AnnData, key: str, option: str) -> pd.Series:
    if key not in adata.obs:
        raise unknown_name(f"column for {option} named", key, adata.obs)
    return adata.obs[key]


def _ordered(times: pd.Series, order: list[str]) -> pd.Categorical:
    if len(set(order)) < len(order):
        raise InputError("--time-order names a time point twice.")
    labels = times.astype("string")
    unlisted = labels[~labels.isin(order)].dropna().unique()
    unplaced = [label for label in unlisted if not is_missing(label)]
    if unplaced:
        raise InputError(f"--time-order lacks {some_of(unplaced)}, found in {times.name!r}.")
    return pd.Categorical(labels.where(labels.isin(order)), categories=order, ordered=True)
