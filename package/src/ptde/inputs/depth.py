"""Where depth comes from: the user, else the matrix, else, for a few genes, a total in obs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ptde._compiled.jit import Floats
from ptde.errors import InputError, argument, setting
from ptde.inputs.dataset import Dataset, cell_values
from ptde.inputs.types import PerCell
from ptde.inputs.variables import as_variable
from ptde.matrix.scale import Scale
from ptde.matrix.survey import Survey
from ptde.notices import notify

FEWEST_GENES = 50  # expressed; with fewer, a few changing genes can pass for "most genes"
TOTAL_KEYS = ("total_counts", "n_counts", "nCount_RNA")


@dataclass(frozen=True)
class DepthSource:
    name: str
    values: Floats | None = None  # for every cell; None if it is read from the matrix


def find_depth(dataset: Dataset, depth: PerCell | None, cells: np.ndarray) -> DepthSource | None:
    """The `depth` argument. A key or a vector must be complete in `cells`."""
    if depth is None or (isinstance(depth, str) and depth == "none"):
        return None
    if isinstance(depth, str) and depth == "auto":
        return DepthSource("counts of all genes")
    given = cell_values(dataset, depth, "depth")
    values = as_variable(dataset, given, "depth", cells, as_labels=False).values
    if not values[cells].min() >= 0 < values[cells].max():
        raise InputError(
            argument("depth"),
            f" goes down to {values[cells].min():g}, but counts must be proportional to it. "
            "Give totals or size factors, not their logarithms or z-scores.",
        )
    return DepthSource(f"obs: {depth}" if isinstance(depth, str) else "vector", values)


def usable_source(
    source: DepthSource, dataset: Dataset, cells: np.ndarray, found: Survey, scale: Scale
) -> DepthSource:
    """The source itself, unless the matrix has too few genes to be one."""
    expressed = np.count_nonzero(found.detected)
    if source.values is not None or expressed >= FEWEST_GENES:
        return source
    obstacle = f"has only {expressed} expressed genes, where {FEWEST_GENES} are needed"
    obs = pd.DataFrame() if dataset.adata is None else dataset.adata.obs
    for key in TOTAL_KEYS if scale.keeps_depth else ():
        if key in obs and _is_total(obs[key]) and (total := find_depth(dataset, key, cells)):
            notify(f"Using obs[{key!r}] as depth, because the matrix {obstacle}.")
            return total
    raise InputError(
        f"Cannot read sequencing depth from this matrix, because it {obstacle}. Choose a ",
        argument("layer"),
        " with the counts of all genes, give each cell's total as ",
        argument("depth"),
        ", or use ",
        setting("depth", None),
        " for the unadjusted test.",
    )


def _is_total(column: pd.Series) -> bool:
    """A total that was taken after normalising is the same in all cells, and says nothing."""
    return column.dtype.kind in "iuf" and bool(column.std() > 1e-3 * abs(column.mean()))
