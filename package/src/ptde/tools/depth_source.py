"""Where depth comes from: the user, else the matrix if it can tell, else a total in obs."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ptde._compiled.jit import Floats
from ptde._compiled.workers import Workers
from ptde.design.adjustment import Timeline
from ptde.errors import InputError
from ptde.inputs.covariates import continuous
from ptde.inputs.dataset import Dataset, as_numbers, cell_values
from ptde.matrix.layout import Matrix
from ptde.matrix.scale import Scale
from ptde.matrix.slab import AS_DETECTED, Decoding
from ptde.matrix.sums import Sums
from ptde.matrix.survey import Survey
from ptde.stats.depth import depth_from_counts

FEWEST_GENES = 200
TOTAL_KEYS = ("total_counts", "n_counts", "nCount_RNA")
_LEAST_SHARE = 0.5  # of the total in obs
_DENSEST = 0.9  # fractional values with fewer zeros than this leaves have been imputed
_log = logging.getLogger("ptde")


@dataclass(frozen=True)
class DepthSource:
    name: str
    of_cells: Callable[[np.ndarray, Timeline | None], Floats]


def depth_mode(depth: Any) -> str:
    """What the `depth` argument asks for: "auto", "none", or "given" for a key or a vector."""
    if depth is None:
        return "none"
    return depth if isinstance(depth, str) and depth in ("auto", "none") else "given"


def given_depth(dataset: Dataset, depth: Any, cells: np.ndarray) -> DepthSource:
    """From an obs key or a vector, which must be complete in `cells`."""
    values = continuous(dataset, cell_values(dataset, depth, "depth"), "depth", cells).values
    name = f"obs: {depth}" if isinstance(depth, str) else "vector"
    return DepthSource(name, lambda cells, _: values[cells])


def automatic_depth(
    dataset: Dataset,
    cells: np.ndarray,
    matrix: Matrix,
    found: Survey,
    scale: Scale,
    workers: Workers,
) -> DepthSource:
    obs = pd.DataFrame() if dataset.adata is None else dataset.adata.obs
    key = next((key for key in TOTAL_KEYS if key in obs and _is_total(obs[key])), None)
    obstacle, as_counts = _obstacle(matrix, found, scale), scale.as_counts
    ones = np.ones(matrix.shape[1])
    if obstacle is None and as_counts is not None and key is not None:
        # Genes are picked for varying, so a selection of them says little about depth.
        held = Sums(matrix, as_counts, cells, workers).by_cell(ones, ones)[0].sum()
        totals = as_numbers(obs[key], key)[cells]
        total = totals.sum()
        if held < _LEAST_SHARE * total and (totals == np.rint(totals)).all():
            obstacle = (
                f"holds only {held / total:.0%} of those counts, as a selection of genes does"
            )
    if obstacle is None and as_counts is not None:
        return DepthSource(
            "counts of all genes",
            lambda cells, timeline: depth_from_counts(
                Sums(matrix, as_counts, cells, workers), timeline
            ),
        )
    if obstacle is None:
        # The values cannot be taken back to counts, but no normalisation changes the zeros.
        sums = Sums(
            matrix, Decoding(AS_DETECTED, found.stores_zeros), np.arange(matrix.shape[0]), workers
        )
        detected = sums.by_cell(ones, ones)[0]
        return DepthSource("number of genes detected", lambda cells, _: detected[cells])
    if key is not None:
        _log.warning(f"Using obs[{key!r}] as depth, because the matrix {obstacle}.")
        return given_depth(dataset, key, cells)
    raise InputError(
        f"Cannot read sequencing depth from this matrix, because it {obstacle}. Choose a `layer` "
        "with the counts of all genes, give each cell's total as `depth`, or set `depth` to None "
        "for the unadjusted test."
    )


def _is_total(column: pd.Series) -> bool:
    """A total that was taken after normalising is the same in all cells, and says nothing."""
    return column.dtype.kind in "iuf" and bool(column.std() > 1e-3 * abs(column.mean()))


def _obstacle(matrix: Matrix, found: Survey, scale: Scale) -> str | None:
    expressed = np.count_nonzero(found.detected)
    if found.has_negatives:
        return "has negative values, as after scaling or regression"
    if expressed < FEWEST_GENES:
        return f"has only {expressed} expressed genes, where {FEWEST_GENES} are needed"
    if scale.as_counts is None and found.detected.sum() > _DENSEST * expressed * matrix.shape[0]:
        return "has almost no zeros, as after imputation"
    return None
