"""The sets of cells that a panel draws, each with a trend and a colour of its own."""

from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba_array
from numpy.typing import NDArray
from scipy import sparse

from ptde._compiled.jit import Floats
from ptde.errors import InputError
from ptde.inputs.dataset import cell_values
from ptde.inputs.lineages import FEWEST_CELLS, Lineage
from ptde.inputs.types import PerCell
from ptde.matrix.sources import computed
from ptde.notices import notify
from ptde.pl.colouring import find_colouring
from ptde.pl.drawing import CELL_COLOUR, CURVE_COLOUR, colours, sample_cells
from ptde.tools.view import View

_MOST_AMOUNTS = 8  # a number with more values is cut into thirds
_ROWS_AT_ONCE = 500


class Tracks(NamedTuple):
    """A study's lineages, or the groups within its one lineage."""

    lineages: list[Lineage]
    colours: list[Any]
    heading: str  # of their key


def find_tracks(view: View, groups: PerCell | None) -> Tracks:
    """By default, the groups are the conditions that the view's result compared."""
    lineages, dataset = view.study.lineages, view.study.dataset
    if groups is None and view.result and (test := view.result.parameters):
        if "condition" in test.vector_arguments:
            raise InputError(
                "`result` was computed with a vector. Pass that condition as `groups`."
            )
        groups = cast("str | None", test.arguments.get("condition"))
        if factors := cast("list[str]", test.details.get("factors")):  # of a formula's terms
            groups = _crossed([cell_values(dataset, key, "groups") for key in factors])
    if groups is None:
        palette = colours(len(lineages)) if len(lineages) > 1 else [CURVE_COLOUR]
        return Tracks(lineages, palette, "Lineage")
    if len(lineages) > 1:
        raise InputError("Groups are drawn within one lineage. Choose it with `lineage`.")
    values, (whole,) = cell_values(dataset, groups, "groups"), lineages
    if values.dtype.kind in "iuf" and values.nunique() > _MOST_AMOUNTS:
        groups = pd.qcut(values, 3, duplicates="drop")
    colouring = find_colouring(dataset, groups, "groups", as_labels=True)
    tracks = Tracks([], [], colouring.name)
    for name, colour in colouring.key(whole.cells).items():
        own = whole.only(colouring.values[whole.cells] == (colouring.levels or []).index(name))
        if own.can_be_tested:
            tracks.lineages.append(replace(own, name=name))
            tracks.colours.append(colour)
        else:
            notify(f"Group {name!r} is not drawn: it has under {FEWEST_CELLS} cells, or one time.")
    if not tracks.lineages:
        raise InputError(f"No group has {FEWEST_CELLS} cells that differ in pseudotime.")
    return tracks


def _crossed(columns: list[pd.Series]) -> pd.Series:
    """Each combination of labels as a group. Beside labels, an amount is left out."""
    labels = [each for each in columns if each.nunique() <= _MOST_AMOUNTS]
    if not labels:
        return columns[0]
    first, *others = (each.astype(str) for each in labels)
    joined = first.str.cat(others, sep=", ") if others else first
    return joined.rename(", ".join(str(each.name) for each in labels))


def sample_dots(tracks: Tracks, limit: int) -> tuple[NDArray[np.intp], Floats, Any]:
    """The cells to show, their times and their colours. No track's dots cover another's."""
    limit = max(limit // len(tracks.lineages), 1)
    shown = [each.only(sample_cells(len(each.cells), limit)) for each in tracks.lineages]
    cells = np.concatenate([each.cells for each in shown])
    times = np.concatenate([each.times for each in shown])
    if len(shown) == 1:
        return cells, times, CELL_COLOUR
    palette = to_rgba_array(tracks.colours).repeat([len(each.cells) for each in shown], axis=0)
    mixed = np.random.default_rng(0).permutation(len(cells))
    return cells[mixed], times[mixed], palette[mixed]


def read_values(matrix: Any, cells: NDArray[np.intp], columns: NDArray[np.intp]) -> Floats:
    """A small dense part of a matrix in memory or on disk, read along its stored axis."""
    if sparse.issparse(matrix) and matrix.format not in ("csr", "csc"):
        matrix = matrix.tocsr()
    if getattr(matrix, "format", None) == "csc":
        return np.hstack([matrix[:, at : at + 1].toarray()[cells] for at in columns.tolist()])
    parts = []
    for start in range(0, len(cells), _ROWS_AT_ONCE):
        part = computed(matrix[cells[start : start + _ROWS_AT_ONCE]][:, columns])
        parts.append(part.toarray() if sparse.issparse(part) else np.asarray(part))
    return np.vstack(parts)
