"""The sets of cells that a panel draws, each with a trend and a colour of its own."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from ptde._compiled.jit import Floats
from ptde.errors import InputError
from ptde.inputs.dataset import cell_values
from ptde.inputs.lineages import FEWEST_CELLS, varies
from ptde.inputs.types import PerCell
from ptde.notices import notify
from ptde.pl.colouring import find_colouring
from ptde.pl.drawing import (
    CELL_COLOUR,
    CURVE_COLOUR,
    colours,
    sample_cells,
)
from ptde.tools.view import View

_MOST_AMOUNTS = 8  # a number with more values is cut into thirds
_ROWS_AT_ONCE = 500


class Track(NamedTuple):
    """The cells of one trend."""

    times: Floats  # NaN for the other cells
    colour: Any


def find_tracks(views: list[View], groups: PerCell | None) -> tuple[dict[str, Track], str]:
    """By name, and what the names are of."""
    if groups is None:
        palette = colours(len(views)) if len(views) > 1 else [CURVE_COLOUR]
        return {v.name: Track(v.times, c) for v, c in zip(views, palette, strict=True)}, "Lineage"
    if len(views) > 1:
        raise InputError("Groups are drawn within one lineage. Choose it with `lineage`.")
    dataset, times = views[0].dataset, views[0].times
    values = cell_values(dataset, groups, "groups")
    if values.dtype.kind in "iuf" and values.nunique() > _MOST_AMOUNTS:
        groups = pd.qcut(values, 3, duplicates="drop")
    colouring, tracks = find_colouring(dataset, groups, "groups", as_labels=True), {}
    for name, colour in colouring.key(views[0].lineage.cells).items():
        own = np.where(colouring.values == (colouring.levels or []).index(name), times, np.nan)
        if np.isfinite(own).sum() >= FEWEST_CELLS and varies(own[np.isfinite(own)]):
            tracks[name] = Track(own, colour)
        else:
            notify(f"Group {name!r} is not drawn: it has under {FEWEST_CELLS} cells, or one time.")
    if not tracks:
        raise InputError(f"No group has {FEWEST_CELLS} cells that differ in pseudotime.")
    return tracks, colouring.name


def sample_dots(tracks: dict[str, Track], limit: int) -> tuple[NDArray[np.intp], Floats, Any]:
    """The cells to show, their times and their colours. No track's dots cover another's."""
    from matplotlib.colors import to_rgba_array

    samples = [sample_cells(track.times, max(limit // len(tracks), 1)) for track in tracks.values()]
    cells = np.concatenate(samples)
    times = np.concatenate([t.times[own] for t, own in zip(tracks.values(), samples, strict=True)])
    if len(tracks) == 1:
        return cells, times, CELL_COLOUR
    palette = to_rgba_array([track.colour for track in tracks.values()])
    mixed = np.random.default_rng(0).permutation(len(cells))
    return cells[mixed], times[mixed], palette.repeat(list(map(len, samples)), axis=0)[mixed]


def read_values(matrix: Any, cells: NDArray[np.intp], columns: NDArray[np.intp]) -> Floats:
    """A small dense part of a matrix in memory or on disk, read along its stored axis."""
    if sparse.issparse(matrix) and matrix.format not in ("csr", "csc"):
        matrix = matrix.tocsr()
    if getattr(matrix, "format", None) == "csc":
        return np.hstack([matrix[:, at : at + 1].toarray()[cells] for at in columns.tolist()])
    parts = []
    for start in range(0, len(cells), _ROWS_AT_ONCE):
        part = matrix[cells[start : start + _ROWS_AT_ONCE]][:, columns]
        parts.append(part.toarray() if sparse.issparse(part) else np.asarray(part))
    return np.vstack(parts)
