"""Colours for groups and for a column of obs, and the keys that explain them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from ptde.errors import InputError
from ptde.inputs.dataset import Dataset, as_numbers, cell_values
from ptde.inputs.types import PerCell
from ptde.pl.drawing import PLAIN, colours

_MOST_LABELS = 60
_MISSING = "0.85"


@dataclass(frozen=True)
class Colouring:
    """Of every cell: by label if there are `levels`, and otherwise by amount."""

    name: str
    values: np.ndarray  # places in `levels`, with -1 for none, or amounts
    levels: list[str] | None
    palette: np.ndarray  # RGBA for each level, and last for none

    def scale(self) -> ScalarMappable:
        from matplotlib.cm import ScalarMappable
        from matplotlib.colors import Normalize

        known = self.values[np.isfinite(self.values)]
        return ScalarMappable(Normalize(known.min(), known.max()), "cividis")

    def of_cells(self, cells: np.ndarray) -> np.ndarray:
        if self.levels is not None:
            return self.palette[self.values[cells]]
        amounts = self.values[cells]
        return np.where(np.isfinite(amounts)[:, None], self.scale().to_rgba(amounts), self.palette)

    def key(self, cells: np.ndarray) -> dict[str, Any]:
        """The labels that these cells have, with their colours."""
        levels = self.levels or []
        return {levels[c]: self.palette[c] for c in np.unique(self.values[cells]) if c >= 0}


def find_colouring(
    dataset: Dataset, given: PerCell, what: str, as_labels: bool = False, taken: int = 0
) -> Colouring:
    """A key's labels keep the colours that scanpy has given them.

    Others skip the first `taken` colours, which another key in the plot has.
    """
    values = cell_values(dataset, given, what).infer_objects()
    name = "" if values.name is None else str(values.name)
    if values.isna().all():
        raise InputError(f"`{what}` has no values.")
    if values.dtype.kind in "iuf" and not as_labels:
        return Colouring(name, as_numbers(values, what), None, to_rgba_array(_MISSING))
    labels = pd.Categorical(values)
    if labels.remove_unused_categories().categories.size > _MOST_LABELS:
        raise InputError(f"`{what}` has over {_MOST_LABELS} labels, too many to tell by colour.")
    stored = () if dataset.adata is None else dataset.adata.uns.get(f"{name}_colors", ())
    is_stored = isinstance(given, str) and len(stored) == len(labels.categories)
    palette = to_rgba_array(
        [*(stored if is_stored else colours(taken + len(labels.categories))[taken:]), _MISSING]
    )
    return Colouring(name, labels.codes, list(map(str, labels.categories)), palette)


def add_key(
    ax: Axes, key: Mapping[str, Any], title: str, marker: str, beside_figure: bool, **place: Any
) -> None:
    """A legend: to the right of the figure, or else on `ax`. `marker` is a format, such as "o"."""
    style: dict[str, Any] = {"linewidth": 2} if marker == "-" else {"marker": marker, "ls": ""}
    handles = [Line2D([], [], color=colour, **style) for colour in key.values()]
    # matplotlib would skip a label that starts with an underscore.
    owner: Any = ax.figure if beside_figure else ax
    legend = owner.legend(handles, [""] * len(key), frameon=False, fontsize="small", **place)
    if not beside_figure:
        ax.add_artist(legend)  # or a second legend would replace it
        ax.legend_ = None
        legend.set_clip_on(False)
    legend.set_title(title, {"size": "small", "weight": "bold"})
    legend.set_alignment("left")
    legend.get_title().set(**PLAIN)
    for text, label in zip(legend.get_texts(), key, strict=True):
        text.set(text=label, **PLAIN)
