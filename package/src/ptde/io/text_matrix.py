"""An expression matrix in a CSV or TSV file, with cells in its rows or in its columns."""

import logging
from collections.abc import Iterator, Sequence
from itertools import chain, compress, islice
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from tqdm import tqdm

from ptde.errors import InputError, some_of
from ptde.io.cell_table import CellTable
from ptde.io.delimited import DelimitedFile
from ptde.io.header import Row, heads_names, misaligned, no_header
from ptde.io.numbers import is_missing, is_number, to_numbers

logger = logging.getLogger("ptde")
_BLOCK_VALUES = 500_000
_SAMPLE_ROWS = 20
_NAMED = "cell|barcode|gene|feature"


def read_text_matrix(
    path: Path, table: CellTable, *, cells_in: str | None = None, progress: bool = False
) -> AnnData:
    """Read `path` into a sparse matrix. Its cells are the side whose names `table` lists."""
    if path.samefile(table.path):
        raise InputError(
            f"{path} cannot be both the matrix and --cell-table, or its pseudotime would count "
            "as a gene. Save them as two files."
        )
    file = DelimitedFile(path)
    if len(file.columns) < 2:
        raise InputError(
            f"{path} has one column. Separate its fields by commas, tabs, semicolons, | or spaces."
        )
    if file.header.holds_values() and not table.count_listed(file.columns[1:]):
        raise no_header(path, file.header)
    names_at, has_values = _roles(file, table)
    if not file.columns[0] and has_values[1] and heads_names(file.columns[1], _NAMED):
        raise misaligned(path, file.header.line, f"{file.columns[1]!r} would stand over values")
    if names_at == 0 and table.lists(file.columns[0]):
        raise InputError(
            f"{path} starts with the cell name {file.columns[0]!r}, so it has no header or no "
            "gene names. A matrix needs names in both its first row and its first column."
        )
    row_names: list[str] = []
    blocks = []
    with tqdm(desc="Reading", unit=" rows", disable=not progress, delay=1, leave=False) as bar:
        for rows in _blocks(file):
            row_names += [row.fields[names_at].strip() for row in rows]
            blocks.append(sparse.csr_matrix(_values(file, rows, has_values)))
            bar.update(len(rows))
    matrix = sparse.vstack(blocks, format="csr")
    column_names = [name for name in compress(file.columns, has_values) if name]

    cells_in = cells_in or _side_of_cells(path, row_names, column_names, table)
    logger.info("%s has cells in its %s.", path, cells_in)
    cells, genes = row_names, column_names
    if cells_in == "columns":
        matrix, cells, genes = matrix.T, genes, cells
    if "" in genes:
        raise InputError(f"{path} has a row without a gene name.")
    if len(genes) > 2 and _ends_in_totals(matrix):
        raise InputError(f"{genes[-1]!r} in {path} is the sum of the other genes. Remove it.")
    return AnnData(matrix, obs=pd.DataFrame(index=cells), var=pd.DataFrame(index=genes))


def _roles(file: DelimitedFile, table: CellTable) -> tuple[int, list[bool]]:
    """The column that names the rows, and for each column whether it holds values."""
    sample = list(zip(*(row.fields for row in islice(file.rows(), _SAMPLE_ROWS)), strict=True))
    of_words = [at for at, texts in enumerate(sample) if _are_words(texts)]
    if table.count_listed(file.columns[1:]):
        # Cells are in the columns, so a column of words that is no cell describes the genes.
        notes = [at for at in of_words if not table.lists(file.columns[at])]
        names_at = notes[0] if notes and table.lists(file.columns[0]) else 0
    else:
        # Words would describe the cells, and numbers beside them might too, so none are skipped.
        notes = []
        names_at = max([0, *of_words], key=lambda at: sum(map(table.lists, sample[at])))
    if unused := [file.columns[at] for at in notes if at != names_at]:
        logger.info("Ignored the columns of text %s in %s.", some_of(unused), file.path)
    skipped = {names_at, *notes}
    return names_at, [at not in skipped for at in range(len(sample))]


def _are_words(texts: Sequence[str]) -> bool:
    present = [text for text in texts if not is_missing(text)]
    return bool(present) and 2 * sum(map(is_number, present)) <= len(present)


def _blocks(file: DelimitedFile) -> Iterator[list[Row]]:
    rows = file.rows()
    while block := list(islice(rows, _BLOCK_VALUES // len(file.columns) + 1)):
        yield block


def _values(file: DelimitedFile, rows: list[Row], has_values: list[bool]) -> np.ndarray:
    names = list(compress(file.columns, has_values))

    def place(at: int) -> str:
        row, column = divmod(at, len(names))
        number = int(np.flatnonzero(has_values)[column]) + 1
        return f"{file.path}, line {rows[row].line}, column {names[column] or number!r}"

    texts = list(chain.from_iterable(compress(row.fields, has_values) for row in rows))
    advice = "Keep only names and expression here, and what describes cells in --cell-table."
    values = to_numbers(texts, file.separator, place, advice).reshape(len(rows), len(names))
    # A separator at the end of each line leaves a column with no name and no values.
    named = np.array(names) != ""
    wrong = np.flatnonzero(np.where(named, ~np.isfinite(values), ~np.isnan(values)))
    if len(wrong):
        at = int(wrong[0])
        problem = "is not a finite number" if named[at % len(names)] else "has no column name"
        raise InputError(f"{place(at)}: {texts[at]!r} {problem}.")
    return values[:, named]


def _side_of_cells(path: Path, rows: list[str], columns: list[str], table: CellTable) -> str:
    in_rows, in_columns = table.count_listed(rows), table.count_listed(columns)
    if not in_rows and not in_columns:
        raise InputError(
            f"{path} and {table.path} share no cell name. The matrix has rows "
            f"{some_of(rows, 3)} and columns {some_of(columns, 3)}. (R's read.csv and "
            "data.frame turn '-' in column names into '.' unless check.names = FALSE.)"
        )
    # Numbered genes can pass for numbered cells.
    if 2 * in_rows > len(rows) and 2 * in_columns > len(columns):
        raise InputError(
            f"Both the rows and the columns of {path} have names of cells in {table.path}. "
            "Say which are the cells with --cells-in."
        )
    return "rows" if in_rows / len(rows) > in_columns / len(columns) else "columns"


def _ends_in_totals(matrix: sparse.spmatrix) -> bool:
    last = matrix[:, -1].toarray().ravel()
    return bool(last.any()) and np.allclose(np.ravel(matrix.sum(axis=1)), 2 * last)
