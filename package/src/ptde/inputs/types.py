"""The forms that the public functions' arguments take."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from types import EllipsisType
from typing import Any, Self, TypeAlias, TypedDict

import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse

from ptde.matrix.scale import Values as Values

#: Cells x genes.
Data: TypeAlias = AnnData | pd.DataFrame | NDArray[Any] | sparse.spmatrix | sparse.sparray
#: A value for each cell: an obs key, a Series labelled by cell, or a vector in the cells' order.
PerCell: TypeAlias = (
    str | pd.Series | pd.Categorical | pd.Index | NDArray[Any] | Sequence[float] | Sequence[str]
)
#: One `PerCell` or several, which may also be a table, a 2-D array or an obsm key.
PerCellColumns: TypeAlias = PerCell | Sequence[PerCell] | Mapping[str, PerCell] | pd.DataFrame
#: A name, several names, or a boolean mask. A bare matrix's genes are named by position.
Genes: TypeAlias = str | int | Iterable[str] | Iterable[int] | Iterable[bool]
#: A term or a coefficient, a column with two of its groups, or a weight for each coefficient.
Contrasted: TypeAlias = str | Sequence[str] | Sequence[float]


@dataclass(frozen=True)
class Arguments:
    """What a public function was given, unchecked. `describe_study` checks it.

    docs/api.md and docs/comparisons.md describe the fields.
    """

    data: Data
    pseudotime: PerCellColumns | EllipsisType = ...  # left out by a function that takes none
    _: KW_ONLY
    layer: str | None = None
    use_raw: bool = False
    values: Values = "auto"
    genes: Genes | None = None
    depth: PerCell | None = "auto"
    covariates: PerCellColumns | None = None
    samples: PerCell | EllipsisType | None = None  # left out, obs is searched for them
    condition: PerCell | None = None
    reference: str | float | None = None
    design: str | None = None
    contrast: Contrasted | None = None
    inferred: bool = True
    is_held_out: bool = False  # whether time was inferred without `genes`, as in cross-fitting
    pairwise: bool = False
    match_times: bool = True
    weights: PerCellColumns | None = None
    min_weight: float = 0.5
    lineage: str | list[str] | None = None  # keep only these
    min_cells: int = 5
    min_fold_change: float = 1.0
    key_added: str | None = None
    n_jobs: int | None = None
    progress: bool = False

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> Self:
        """From a public function's `locals()`, whose other parameters are its own."""
        return cls(**{f.name: parameters[f.name] for f in fields(cls) if f.name in parameters})


class CellOptions(TypedDict, total=False):
    """The `**options` that say which matrix and which cells a plot shows."""

    layer: str | None
    use_raw: bool
    values: Values
    depth: PerCell | None
    weights: PerCellColumns | None
    min_weight: float
    n_jobs: int | None
    progress: bool


class TrendOptions(CellOptions, total=False):
    """The same, and what a trend is adjusted for."""

    covariates: PerCellColumns | None
    samples: PerCell | None
    inferred: bool
