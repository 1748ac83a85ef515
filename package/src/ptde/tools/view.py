"""The cells that a plot or a grouping of genes is about, checked against the test's record."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ptde._compiled.jit import Floats
from ptde.errors import InputError, some_of, unknown_name
from ptde.inputs.dataset import Dataset, select_genes
from ptde.inputs.lineages import Lineage, find_lineages
from ptde.inputs.types import Genes, PerCellColumns
from ptde.notices import collect_notices
from ptde.result import Result

FDR = 0.05
_UNNAMED = "pseudotime"  # what `find_lineages` calls a bare vector


@dataclass(frozen=True)
class View:
    """One lineage."""

    dataset: Dataset
    lineage: Lineage
    is_one_of_several: bool
    is_named: bool  # a bare vector has only a stand-in for a name

    @property
    def name(self) -> str:
        return self.lineage.name

    @property
    def times(self) -> Floats:
        """For every cell, NaN off the lineage."""
        times = np.full(len(self.dataset.cells), np.nan)
        times[self.lineage.cells] = self.lineage.times
        return times

    def own_rows(self, result: Result) -> pd.DataFrame:
        """This lineage's rows of `result`, unless its record shows that it tested other data."""
        if test := result.parameters:
            at = self._place_among(test.lineages)
            tested, here = test.n_cells[at], len(self.lineage.cells)
            total = tested + test.n_cells_left_out[at]
            # A test leaves out empty cells, and those that have none to be compared with.
            may_leave_out = test.covariates or test.test != "association" or test.has("samples")
            may_leave_out = may_leave_out or bool(test.details.get("has_empty_cells"))
            if total != len(self.dataset.cells) or (
                tested > here if may_leave_out else tested != here
            ):
                raise InputError(
                    f"`result` is from other cells: it tested {tested:,} of {total:,}, and this "
                    f"plot has {here:,} of {len(self.dataset.cells):,}. Pass the data, pseudotime "
                    "and weights of that test, or test these cells."
                )
        if "versus" in result.table:  # its rows are about pairs of lineages
            return result.table
        return rows_of_lineage(result.table, self.name)

    def _place_among(self, tested: list[str]) -> int:
        if self.name in tested:
            return tested.index(self.name)
        adata = self.dataset.adata
        was_vector = tested == [_UNNAMED] and (adata is None or _UNNAMED not in adata.obs)
        if was_vector or (len(tested) == 1 and not self.is_named):
            return 0
        raise InputError(
            f"`result` is a test of {some_of(tested)}, not of {self.name!r}. Pass the "
            "pseudotime of that test, or test this one."
        )


def find_views(
    dataset: Dataset, pseudotime: PerCellColumns, lineage: str | list[str] | None, options: dict
) -> list[View]:
    """Of the lineages named, or of all."""
    with collect_notices(quiet=True):
        found, several = find_lineages(
            dataset, pseudotime, options.get("weights"), options.get("min_weight", 0.5)
        )
    by_name = {each.name: each for each in found}
    names = list(by_name) if lineage is None else list(map(str, np.ravel(lineage)))
    for name in names or [""]:
        if name not in by_name:
            raise unknown_name("lineage", name, by_name)
    is_key = isinstance(pseudotime, str)
    return [View(dataset, by_name[name], several, is_key or name != _UNNAMED) for name in names]


def find_view(
    dataset: Dataset, pseudotime: PerCellColumns, lineage: str | None, options: dict
) -> View:
    views = find_views(dataset, pseudotime, lineage, options)
    if len(views) > 1:
        names = some_of([view.name for view in views])
        raise InputError(f"This plot shows one lineage. Set `lineage` to {names}.")
    return views[0]


def rows_of_lineage(table: pd.DataFrame, lineage: str) -> pd.DataFrame:
    if "lineage" not in table:
        return table
    names = table["lineage"].astype(str)
    if not (names == lineage).any():
        raise unknown_name("lineage in the table named", lineage, names.unique())
    return table[names == lineage]


def strongest(table: pd.DataFrame, count: int | None = None) -> NDArray[np.intp]:
    """Positions of up to `count` rows with q below FDR: by `score`, then by p-value."""
    found = np.flatnonzero(table["qvalue"] < FDR)
    keys = [table["log10_pvalue"], *([-table["score"]] if "score" in table else [])]
    return found[np.lexsort([key.to_numpy()[found] for key in keys])[:count]]


def gene_positions(
    dataset: Dataset, table: pd.DataFrame, rows: NDArray[np.intp], count: int | None = None
) -> NDArray[np.intp]:
    """The matrix's columns for the first `count` genes in these rows of a table."""
    if len(rows) == 0 or has_every_gene(dataset, table.index):
        return rows[:count]
    return select_genes(dataset, table.index[rows].unique()[:count])


def has_every_gene(dataset: Dataset, names: pd.Index) -> bool:
    """Then rows match genes by position, which tells repeated names apart."""
    return names.astype(str).equals(dataset.genes.astype(str))


def choose_genes(
    dataset: Dataset, genes: Genes | None, tables: list[pd.DataFrame], count: int | None
) -> NDArray[np.intp]:
    """The columns of `genes`, or else of the strongest genes, taken from each table in turn."""
    if genes is not None:
        return select_genes(dataset, genes)
    if not tables:
        raise InputError("Name the `genes`, or pass a `result` to choose them from.")
    lists = [gene_positions(dataset, table, strongest(table), count) for table in tables]
    if not any(map(len, lists)):
        raise InputError(f"No gene has q < {FDR}. Name the `genes`.")
    turns = np.concatenate([np.arange(len(each)) for each in lists]).argsort(kind="stable")
    return pd.unique(np.concatenate(lists)[turns])[:count]
