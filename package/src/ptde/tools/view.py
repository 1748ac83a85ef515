"""What a plot or a grouping of genes is about: a study, and the result of testing it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from ptde.errors import InputError, some_of, unknown_name
from ptde.inputs.dataset import Dataset, select_genes
from ptde.inputs.lineages import Lineage
from ptde.inputs.study import Study, describe_study
from ptde.inputs.types import Arguments, CellOptions, Data, Genes, PerCellColumns, TrendOptions
from ptde.notices import collect_notices, notify
from ptde.result import AnyResult, Parameters, Result

FDR = 0.05
_UNNAMED = "pseudotime"  # what `find_lineages` calls a bare vector


@dataclass(frozen=True)
class View:
    study: Study
    result: Result | None

    @cached_property
    def tables(self) -> list[pd.DataFrame]:
        """The result's rows for each lineage; none without a result."""
        if self.result is None:
            return []
        return [_own_rows(self.study, lineage, self.result) for lineage in self.study.lineages]

    def choose_genes(self, genes: Genes | None, count: int | None) -> NDArray[np.intp]:
        """The columns of `genes`, or else of the strongest genes, from each lineage in turn."""
        dataset, tables = self.study.dataset, self.tables
        if genes is not None:
            return select_genes(dataset, genes)
        if not tables:
            raise InputError("Name the `genes`, or pass a `result` to choose them from.")
        lists = [gene_positions(dataset, table, strongest(table), count) for table in tables]
        if not any(map(len, lists)):
            raise InputError(f"No gene has q < {FDR}. Name the `genes`.")
        turns = np.concatenate([np.arange(len(each)) for each in lists]).argsort(kind="stable")
        return pd.unique(np.concatenate(lists)[turns])[:count]


def find_view(
    data: Data,
    pseudotime: PerCellColumns,
    options: CellOptions,
    result: AnyResult | None = None,
    lineage: str | list[str] | None = None,
    *,
    fits_trends: bool = False,
    needs_samples: bool = False,
) -> View:
    """`options` are completed from the record of `result`, so that what is shown was tested."""
    known = {*(CellOptions if needs_samples else TrendOptions).__annotations__, "samples"}
    if unknown := options.keys() - known:
        raise TypeError(f"Unexpected keyword argument {some_of(sorted(unknown))}.")
    read = None if result is None else Result.read(result, data)
    test = None if read is None else read.parameters
    given: dict[str, Any] = dict(options)
    needed = ["layer", "use_raw", "weights", "min_weight", "values", "depth"]
    if needs_samples:
        needed.append("samples")
    elif not fits_trends and (test is None or "depth" in test.vector_arguments):
        given.setdefault("depth", None)  # nothing tells the depth that given trends are at
    elif fits_trends and test is not None and test.test == "association":
        needed += ["covariates", "samples", "inferred"]  # no comparison's trends are adjusted
    if test is not None:
        given |= _recall(data, test, given, needed)
    with collect_notices(quiet=True):  # the test has given them
        return View(describe_study(Arguments(data, pseudotime, lineage=lineage, **given)), read)


def _recall(data: Data, test: Parameters, given: dict, needed: list[str]) -> dict[str, Any]:
    """The test's own values of the `needed` arguments that are not `given`."""
    lacking = [name for name in needed if name not in given]
    if not isinstance(data, AnnData) or "layer" in given or "use_raw" in given:
        lacking = [name for name in lacking if name not in ("layer", "use_raw")]
    for name in lacking:
        if name in test.vector_arguments:
            raise InputError(f"`result` was computed with `{name}`. Pass the same `{name}` here.")
    recalled = {name: test.arguments[name] for name in lacking if name in test.arguments}
    if test.details.get("covariate_keys_assumed") and "covariates" in recalled:
        notify(
            f"Release 0.1.0 recorded only the names of covariates, so {some_of(test.covariates)} "
            "is read from obs. If the test was given other values, pass them as `covariates`."
        )
    return recalled


def _own_rows(study: Study, lineage: Lineage, result: Result) -> pd.DataFrame:
    """A lineage's rows of `result`, unless its record shows that it tested other data."""
    if test := result.parameters:
        at, n_rows = _place_among(study, lineage.name, test.lineages), len(study.dataset.cells)
        tested, here = test.n_cells[at], len(lineage.cells)
        total = tested + test.n_cells_left_out[at]
        # A test leaves out empty cells, and those that have none to be compared with.
        may_leave_out = test.covariates or test.test != "association"
        may_leave_out = may_leave_out or "samples" in (*test.arguments, *test.vector_arguments)
        may_leave_out = may_leave_out or bool(test.details.get("has_empty_cells"))
        if total != n_rows or (tested > here if may_leave_out else tested != here):
            raise InputError(
                f"`result` is from other cells: it tested {tested:,} of {total:,}, and this "
                f"plot has {here:,} of {n_rows:,}. Pass the data, pseudotime and weights of that "
                "test, or test these cells."
            )
    if "versus" in result.table:  # its rows are about pairs of lineages
        return result.table
    return rows_of_lineage(result.table, lineage.name)


def _place_among(study: Study, name: str, tested: list[str]) -> int:
    if name in tested:
        return tested.index(name)
    was_vector = tested == [_UNNAMED] and _UNNAMED not in study.dataset.obs
    is_vector = name == _UNNAMED and not isinstance(study.arguments.pseudotime, str)
    if was_vector or (len(tested) == 1 and is_vector):
        return 0
    raise InputError(
        f"`result` is a test of {some_of(tested)}, not of {name!r}. Pass the pseudotime of that "
        "test, or test this one."
    )


def only_lineage(study: Study) -> Lineage:
    if len(study.lineages) > 1:
        names = some_of([lineage.name for lineage in study.lineages])
        raise InputError(f"This plot shows one lineage. Set `lineage` to {names}.")
    return study.lineages[0]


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
