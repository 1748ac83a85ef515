"""Turn what the user passed into one matrix, its names, and values aligned with its cells."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.experimental.backed import Dataset2D
from numpy.typing import NDArray
from scipy import sparse

from ptde.errors import InputError, Wording, argument, some_of, unknown_name
from ptde.inputs.cellrank import name_fates
from ptde.inputs.types import Data, PerCell

Column = tuple[str, PerCell]  # with its name
_MOST_KEYS = 100  # a longer list of text is a vector of labels, of the wrong length


@dataclass(frozen=True)
class Dataset:
    """A cells x genes matrix, in memory or on disk. A bare matrix is named by position."""

    matrix: Any
    cells: pd.Index
    genes: pd.Index
    adata: AnnData | None = None
    source: str = "X"  # or "raw", or "layer: " and its name

    @cached_property
    def obs(self) -> pd.DataFrame:
        """In memory. A bare matrix's has no columns."""
        if self.adata is None:
            return pd.DataFrame(index=self.cells.astype(str))
        return loaded(self.adata.obs)


def loaded(value: Any) -> Any:
    """A table or a column that `read_lazy` left on disk, in pandas. Anything else as it is."""
    if hasattr(type(value), "to_dataset") and value.ndim == 1:
        # By way of a table, as xarray's own conversion loses the order of categories.
        return loaded(Dataset2D(value.to_dataset(name="values")))["values"].rename(value.name)
    return value.to_memory() if isinstance(value, Dataset2D) else value


def as_dataset(data: Data, layer: str | None = None, use_raw: bool = False) -> Dataset:
    """Pick the matrix to test, without copying it."""
    if isinstance(data, AnnData):
        dataset = _from_anndata(data, layer, use_raw)
    elif isinstance(modalities := getattr(data, "mod", None), Mapping):
        raise InputError(
            f"`data` is a MuData, with the modalities {some_of(list(modalities))}. "
            "Pass the one that holds expression, as in `data.mod[name]`."
        )
    elif layer is not None or use_raw:
        raise InputError(argument("layer"), " and ", argument("use_raw"), " need an AnnData.")
    elif isinstance(data, pd.DataFrame):
        dataset = Dataset(_frame_values(data), data.index, data.columns)
    else:
        matrix = data if hasattr(data, "shape") else np.asarray(data)
        if len(matrix.shape) != 2:
            raise InputError(
                "`data` must be an AnnData, a DataFrame or a cells x genes matrix, "
                f"not a {type(data).__name__} of shape {matrix.shape}."
            )
        dataset = Dataset(matrix, pd.RangeIndex(matrix.shape[0]), pd.RangeIndex(matrix.shape[1]))
    if np.dtype(dataset.matrix.dtype).kind not in "biuf":
        raise InputError(f"The matrix must hold real numbers, not {dataset.matrix.dtype}.")
    if np.ma.is_masked(dataset.matrix):
        raise InputError("The matrix has masked values. Fill them or drop those genes.")
    if 0 in dataset.matrix.shape:
        raise InputError(f"The matrix is empty: its shape is {dataset.matrix.shape}.")
    return dataset


def _from_anndata(adata: AnnData, layer: str | None, use_raw: bool) -> Dataset:
    if use_raw:
        if layer is not None:
            raise InputError("Pass ", argument("layer"), " or ", argument("use_raw"), ", not both.")
        if adata.raw is None:
            raise InputError(argument("use_raw"), " is set, but the AnnData has no `.raw`.")
        return Dataset(adata.raw.X, adata.obs_names, adata.raw.var_names, adata, "raw")
    layers = [name for name in adata.layers if name is not None]
    if layer is not None and layer not in layers:
        raise unknown_name("layer", layer, layers)
    matrix = adata.X if layer is None else adata.layers[layer]
    if matrix is None:
        raise InputError(
            "The AnnData has no X. Set ",
            argument("layer"),
            f": it has {some_of(layers) or 'none'}.",
        )
    source = "X" if layer is None else f"layer: {layer}"
    return Dataset(matrix, adata.obs_names, adata.var_names, adata, source)


def _frame_values(frame: pd.DataFrame) -> Any:
    dtypes = set(frame.dtypes)
    if not all(map(pd.api.types.is_numeric_dtype, dtypes)):
        text = frame.columns[~frame.dtypes.map(pd.api.types.is_numeric_dtype)]
        raise InputError(f"Every column must be a gene's numbers, but not {some_of(text)}.")
    if dtypes and all(isinstance(d, pd.SparseDtype) and d.fill_value == 0 for d in dtypes):
        return sparse.csc_array(frame.sparse.to_coo())
    if len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype):
        return frame.to_numpy()
    return frame.to_numpy(dtype=np.float64, na_value=np.nan)


def select_genes(dataset: Dataset, genes: Any) -> NDArray[np.intp]:
    """Positions of the genes asked for, by name or boolean mask, in the order asked."""
    if genes is None:
        return np.arange(len(dataset.genes))
    genes = loaded(genes)
    if isinstance(getattr(genes, "dtype", None), pd.BooleanDtype):
        genes = genes.fillna(False).astype(bool)  # as pandas reads such a mask
    wanted = pd.Index([genes] if np.isscalar(genes) else list(genes))
    if wanted.dtype == bool:
        if len(wanted) != len(dataset.genes):
            raise InputError(
                f"The `genes` mask has {len(wanted):,} entries for {len(dataset.genes):,} genes."
            )
        if isinstance(genes, pd.Series) and not _is_in_order(genes.index, dataset.genes):
            return select_genes(dataset, genes.index[genes])
        positions = np.flatnonzero(wanted)
    else:
        names, wanted = dataset.genes.astype(str), wanted.astype(str).unique()
        ambiguous = wanted.intersection(names[names.duplicated()])
        if len(ambiguous):
            raise InputError(
                f"Several genes are named {some_of(ambiguous)}. ",
                Wording(
                    "Make the names unique, or pass `genes` as a boolean mask.",
                    "Make the names unique.",
                ),
            )
        positions = names.get_indexer_for(wanted)
        if (positions < 0).any():
            raise unknown_name("gene", wanted[positions < 0][0], names)
    if len(positions) == 0:
        raise InputError(argument("genes"), " selects no gene.")
    return positions


def cell_values(dataset: Dataset, given: PerCell, what: str) -> pd.Series:
    """One value for each cell, from an obs key, a labelled Series or a bare vector."""
    if isinstance(given, str):
        if dataset.adata is None:
            raise InputError(f"{what} {given!r} is a key, which needs an AnnData. Pass a vector.")
        if given not in dataset.obs:
            raise unknown_name(f"{what} column in obs named", given, dataset.obs.columns)
        return dataset.obs[given]
    given = loaded(given)
    if np.ndim(given) != 1:
        raise InputError(f"{what} must be an obs key or a vector with one value for each cell.")
    if isinstance(given, pd.Series) and not _is_in_order(given.index, dataset.cells):
        return _align(given, dataset.cells, what)
    if len(given) != len(dataset.cells):
        raise InputError(
            f"{what} has {len(given):,} values for {len(dataset.cells):,} cells. "
            "The matrix must be cells x genes."
        )
    return pd.Series(given)


def _is_in_order(labels: pd.Index, names: pd.Index) -> bool:
    """Whether values are to be matched by position: one side has no names, or both the same."""
    if labels.equals(names):
        return True
    if isinstance(names, pd.RangeIndex) and labels.dtype.kind not in "iu":
        return True
    if not (isinstance(labels, pd.RangeIndex) and labels.equals(pd.RangeIndex(len(labels)))):
        return False
    # pandas numbers an unlabelled Series, and that may or may not mean cells named by number.
    numbers = pd.to_numeric(names[:100].astype(str), errors="coerce")
    if not np.isnan(numbers).any() and len(labels) == len(names):
        as_text = labels.astype(str)
        if as_text.isin(names.astype(str)).all() and not as_text.equals(names.astype(str)):
            raise InputError(
                "A Series is numbered from 0, and the matrix has those numbers as names in another "
                "order. Pass `.to_numpy()` to match by position, or `.rename(index=str)` by name."
            )
    return True


def _align(values: pd.Series, cells: pd.Index, what: str) -> pd.Series:
    labels, cells = values.index.astype(str), cells.astype(str)
    for names, owner in ((labels, what), (cells, "the matrix")):
        if names.has_duplicates:
            raise InputError(
                f"Cannot align {what} by cell name: {owner} repeats "
                f"{some_of(names[names.duplicated()].unique())}."
            )
    rows = labels.get_indexer(cells)
    if (rows < 0).any():
        raise InputError(
            f"{what} lacks {(rows < 0).sum():,} of the matrix's {len(cells):,} cells: "
            f"{some_of(cells[rows < 0])}. Its own names begin {some_of(labels[:3])}."
        )
    return values.iloc[rows]


def as_numbers(values: pd.Series, what: str) -> NDArray[np.float64]:
    """A new float array. Missing values become NaN."""
    values = values.infer_objects()
    if values.dtype == object and pd.api.types.infer_dtype(values) != "string":
        values = values.convert_dtypes()  # numbers mixed with None or NA
    if values.dtype.kind not in "biuf":
        raise InputError(
            f"{what} must be numbers, but it holds {some_of(values.dropna().unique()[:3])} "
            f"as {values.dtype}."
        )
    return values.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)


def cell_times(
    dataset: Dataset, given: PerCell
) -> tuple[NDArray[np.float64], dict[float, str] | None]:
    """Each cell's pseudotime, with NaN for those to leave out, and the names of any time points."""
    what = f"pseudotime {given!r}" if isinstance(given, str) else "pseudotime"
    values, names = cell_values(dataset, given, "pseudotime"), None
    if isinstance(values.dtype, pd.CategoricalDtype):
        categories = values.cat.categories
        are_numbers = categories.dtype.kind in "iuf"
        if values.cat.ordered and not (are_numbers and categories.is_monotonic_increasing):
            names = {float(code): str(name) for code, name in enumerate(categories)}
            values = values.cat.codes.where(values.notna())
        elif are_numbers:
            values = values.astype(np.float64)
    try:
        times = as_numbers(values, what)
    except InputError as error:
        raise InputError(
            f"{error} Named time points need an order: ",
            Wording("use an ordered categorical", "give --time-order"),
            ".",
        ) from None
    times[np.isinf(times)] = np.nan
    return times, names


def named_columns(dataset: Dataset, given: Any, what: str) -> tuple[list[Column], bool]:
    """Split a key, a vector or a collection of them into named columns for `cell_values`.

    Also says whether it was a collection: a list, a table, or the key of one in obsm.
    """
    adata = dataset.adata
    if isinstance(given, str) and adata is not None and given not in dataset.obs:
        if given not in adata.obsm:
            keys = [*dataset.obs, *adata.obsm]
            raise unknown_name(f"{what} key in obs or obsm named", given, keys)
        given = name_fates(loaded(adata.obsm[given]), given, dataset.obs)
    given = loaded(given)
    if isinstance(given, pd.DataFrame | Mapping):
        return [(str(name), column) for name, column in given.items()], True
    if isinstance(given, list | tuple) and _holds_columns(given, len(dataset.cells)):
        return [(_name_of(item, f"{what}{i}"), item) for i, item in enumerate(given, 1)], True
    if not isinstance(given, str | list | tuple) and np.ndim(given) == 2:
        names = getattr(given, "names", None)  # CellRank's fate probabilities carry their own
        columns = np.asarray(given).T
        names = [f"{what}{i + 1}" for i in range(len(columns))] if names is None else names
        return [(str(name), column) for name, column in zip(names, columns, strict=True)], True
    return [(_name_of(given, what), given)], False


def _holds_columns(items: Any, n_cells: int) -> bool:
    if len(items) == 0 or np.ndim(items[0]) > 0:
        return True
    return isinstance(items[0], str) and len(items) != n_cells and len(items) <= _MOST_KEYS


def _name_of(column: Any, default: str) -> str:
    name = column if isinstance(column, str) else getattr(column, "name", None)
    return default if name is None else str(name)
