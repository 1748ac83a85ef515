"""The one lineage that a plot shows: its cells, its time axis and its trends."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ptde.errors import InputError, some_of, unknown_name
from ptde.inputs.dataset import Dataset, as_dataset, cell_values, named_columns
from ptde.inputs.lineages import find_lineages
from ptde.notices import collect_notices
from ptde.pl.drawing import PLAIN, few_time_points
from ptde.pl.results import rows_of_lineage
from ptde.result import Result
from ptde.tools.association import trends
from ptde.tools.recording import recall_arguments

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_TIME_LABELS = 10
_UNNAMED = "pseudotime"  # what `find_lineages` calls a bare vector


@dataclass(frozen=True)
class View:
    dataset: Dataset
    lineage: str
    times: NDArray[np.float64]  # NaN off the lineage
    time_points: dict[float, str] | None  # where there are only a few: each with its label
    axis_label: str
    is_named: bool  # a bare vector has only a stand-in for a name

    def own_rows(self, result: Result) -> pd.DataFrame:
        """This lineage's rows of `result`, unless its record shows that it tested other data."""
        if recorded := result.parameters:
            at = self._place_among(recorded.lineages)
            tested = recorded.n_cells[at]
            total = tested + recorded.n_cells_left_out[at]
            here = int(np.isfinite(self.times).sum())
            if (tested, total) != (here, len(self.times)):
                raise InputError(
                    f"`result` is from other cells: it tested {tested:,} of {total:,}, and this "
                    f"plot has {here:,} of {len(self.times):,}. Pass the data, pseudotime and "
                    "weights of that test, or test these cells."
                )
        return rows_of_lineage(result.table, self.lineage)

    def _place_among(self, tested: list[str]) -> int:
        if self.lineage in tested:
            return tested.index(self.lineage)
        adata = self.dataset.adata
        was_vector = tested == [_UNNAMED] and (adata is None or _UNNAMED not in adata.obs)
        if was_vector or (len(tested) == 1 and not self.is_named):
            return 0
        raise InputError(
            f"`result` is a test of {some_of(tested)}, not of {self.lineage!r}. Pass the "
            "pseudotime of that test, or test this one."
        )

    def label_time(self, ax: Axes) -> None:
        ax.set_xlabel(self.axis_label, **PLAIN)
        if self.time_points and len(self.time_points) <= _MAX_TIME_LABELS:
            labels = list(self.time_points.values())
            crowded = len("".join(labels)) > 20
            slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if crowded else {}
            ax.set_xticks(list(self.time_points), labels, **slant, **PLAIN)

    def has_every_gene(self, names: pd.Index) -> bool:
        """Then rows match genes by position, which tells repeated names apart."""
        return names.astype(str).equals(self.dataset.genes.astype(str))

    def curves(
        self, data: Any, positions: NDArray[np.intp], table: pd.DataFrame | None, options: dict
    ) -> pd.DataFrame:
        """Trends as times x gene positions: from `table`, or fitted now."""
        if table is not None:
            return self._find_curves(table, positions)
        wanted = np.isin(np.arange(len(self.dataset.genes)), positions)
        options = {**options, "weights": None}  # `times` has already applied them
        with collect_notices(quiet=True):
            table = trends(data, self.times, genes=wanted, **options)
        return _widen(table).set_axis(np.flatnonzero(wanted), axis=1)[positions]

    def _find_curves(self, table: pd.DataFrame, positions: NDArray[np.intp]) -> pd.DataFrame:
        curves = _widen(rows_of_lineage(table, self.lineage))
        if self.has_every_gene(curves.columns):
            return curves.iloc[:, positions].set_axis(positions, axis=1)
        curves = curves.loc[:, ~curves.columns.duplicated(keep=False)]
        names = self.dataset.genes[positions].astype(str)
        lacking = names.difference(curves.columns)
        if len(lacking):
            raise InputError(f"`trends` lacks, or repeats, {some_of(lacking)}.")
        return curves[names].set_axis(positions, axis=1)


def view_of(data: Any, pseudotime: Any, lineage: str | None, options: dict) -> View:
    dataset = as_dataset(data, options.get("layer"), options.get("use_raw", False))
    with collect_notices(quiet=True):
        found, several = find_lineages(
            dataset, pseudotime, options.get("weights"), options.get("min_weight", 0.5)
        )
    by_name = {each.name: each for each in found}
    if lineage is None and len(found) > 1:
        raise InputError(f"A plot shows one lineage. Set `lineage` to {some_of(list(by_name))}.")
    if lineage is not None and lineage not in by_name:
        raise unknown_name("lineage", lineage, by_name)
    chosen = found[0] if lineage is None else by_name[lineage]
    times = np.full(len(dataset.cells), np.nan)
    times[chosen.cells] = chosen.times

    points = few_time_points(chosen.times)
    labels = None
    if points is not None:
        labels = {time: f"{time:.4g}" for time in points.tolist()}
        columns = dict(named_columns(dataset, pseudotime, "pseudotime")[0])
        column = columns.get(chosen.name, next(iter(columns.values())))
        given = cell_values(dataset, column, "pseudotime")
        if isinstance(given.dtype, pd.CategoricalDtype):
            labels = {time: str(given.iloc[np.argmax(times == time)]) for time in labels}
    axis_label = "Pseudotime"
    if several:
        axis_label = chosen.name if "time" in chosen.name.lower() else f"Pseudotime, {chosen.name}"
    is_named = isinstance(pseudotime, str) or chosen.name != _UNNAMED
    return View(dataset, chosen.name, times, labels, axis_label, is_named)


def options_of_test(data: Any, result: Result | None, given: dict, to_fit: bool) -> dict:
    """Complete `given` from what `result` records, so that a plot shows what was tested."""
    needed = ("layer", "use_raw", "weights", "min_weight", *(("depth", "covariates") * to_fit))
    return recall_arguments(data, None if result is None else result.parameters, given, needed)


def _widen(table: pd.DataFrame) -> pd.DataFrame:
    """A tidy table holds each gene's whole curve in turn, at the same times."""
    times = table["pseudotime"].unique()
    blocks = table["pseudotime"].to_numpy()
    if not np.array_equal(blocks, np.tile(times, len(table) // max(len(times), 1))) or table.empty:
        raise InputError("`trends` must hold whole curves, in the order that `ptde.trends` gives.")
    values = table["expression"].to_numpy().reshape(-1, len(times)).T
    names = pd.Index(table["gene"].iloc[:: len(times)]).astype(str)
    return pd.DataFrame(values, index=times, columns=names)
