"""The forms that the public functions' arguments take."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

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
