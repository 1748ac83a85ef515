"""The typed result under every test's DataFrame, and its form in `attrs` and `uns`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from ptde import __version__
from ptde._compiled.jit import Floats
from ptde.errors import InputError
from ptde.inputs.dataset import loaded
from ptde.stats.curves import BAND_ERRORS

FORMAT_VERSION = 1
# What fits JSON and HDF5.
Plain: TypeAlias = str | float | bool | list[str] | list[int] | list[float] | dict[str, list[Any]]


@dataclass(frozen=True)
class Trends:
    """Genes' curves in one lineage or group. The arrays are genes x times."""

    genes: pd.Index
    times: Floats
    mean: np.ndarray  # on a linear scale
    error: np.ndarray  # the standard error of its logarithm; for a signed gene, of itself
    is_signed: np.ndarray  # for each gene: whether it has negative values
    multiplier: float = 1.0  # the matrix holds multiplier * mean,
    log_factor: float = 0.0  # or log1p of that over this factor, unless the factor is 0

    def expression(self, errors: float = 0.0) -> Floats:
        """The curves on the matrix's own scale, moved by so many standard errors."""
        mean, shift = self.mean.astype(np.float64), errors * self.error.astype(np.float64)
        signed = self.is_signed[:, None]
        linear = self.multiplier * (mean * np.exp(shift * ~signed) + shift * signed)
        return np.log1p(linear) / self.log_factor if self.log_factor else linear

    def band(self) -> tuple[Floats, Floats]:
        """The lower and upper edge of the pointwise 95% band."""
        return self.expression(-BAND_ERRORS), self.expression(BAND_ERRORS)


@dataclass(frozen=True, kw_only=True)
class Parameters:
    """What was tested, and how. The field names are the keys of `attrs["ptde"]`."""

    version: str = __version__
    test: str = "association"  # or "condition" or "lineage"
    # For people to read. Code reads `arguments`.
    matrix: str
    scale: str
    depth: str
    covariates: list[str]
    covariate_kinds: list[str]
    # One item for each lineage.
    lineages: list[str]
    n_cells: list[int]
    n_cells_left_out: list[int]
    # The keyword arguments that repeat the analysis, and the names of those that held vectors,
    # which are not recorded.
    arguments: dict[str, Plain]
    vector_arguments: list[str]
    details: dict[str, Plain] = field(default_factory=dict)  # further keys, a test's own


@dataclass(frozen=True)
class Result:
    table: pd.DataFrame
    parameters: Parameters | None  # None for a table that has lost its attrs, as in a CSV file
    trends: Mapping[str, Trends] = field(default_factory=dict)  # by lineage or group; not stored
    notices: list[str] = field(default_factory=list)

    def frame(self) -> pd.DataFrame:
        """The public table, with the record in `attrs["ptde"]`."""
        table = self.table.copy(deep=False)
        table.attrs = {"ptde": self._record()}
        return table

    def store(self, adata: AnnData, key: str) -> None:
        """Everything goes under one key of uns, so that a rerun replaces all of it."""
        table = self.table.copy()
        table.attrs = {}
        adata.uns[key] = {"ptde_format": FORMAT_VERSION, "params": self._record(), "result": table}

    @classmethod
    def read(cls, given: "Self | pd.DataFrame | Mapping[str, Any]", data: object = None) -> Self:
        """From a public table, or from what `store` put in uns. A table that is stored in the uns
        of `data` gets the record beside it."""
        if isinstance(given, cls):
            return given
        for entry in data.uns.values() if isinstance(data, AnnData) else ():
            if isinstance(entry, Mapping) and entry.get("result") is given:
                given = entry
        given = loaded(given)
        if isinstance(given, pd.DataFrame):
            table, record = given, given.attrs.get("ptde")
            if "gene" in table and table.index.name != "gene":  # as read from a file
                table = table.set_index("gene")
        elif isinstance(given, Mapping) and {"ptde_format", "params", "result"} <= given.keys():
            if given["ptde_format"] > FORMAT_VERSION:
                raise InputError("`result` was stored by a newer ptde. Upgrade ptde to read it.")
            table, record = loaded(given["result"]), given["params"]
        else:
            raise InputError(
                "`result` must be a table from one of the tests, or `adata.uns[key_added]`."
            )
        if record is None:
            return cls(table, None)
        record = _plain(record)
        if "arguments" not in record:
            record |= _arguments_of_first_release(record)
        notices = record.pop("notices", [])
        named = {f.name: record.pop(f.name) for f in fields(Parameters) if f.name in record}
        return cls(table, Parameters(**named, details=record), notices=notices)

    def _record(self) -> dict[str, Any]:
        assert self.parameters is not None
        record = _plain(vars(self.parameters))
        details = record.pop("details")
        return record | details | {"notices": list(self.notices)}


AnyResult: TypeAlias = Result | pd.DataFrame | Mapping[str, Any]


def check_key(adata: AnnData | None, key: object) -> None:
    """Refuse, before the test runs, a `key_added` that cannot take its result."""
    if adata is None:
        raise InputError("`key_added` needs an AnnData to store the result in.")
    if adata.is_view and (adata.isbacked or not isinstance(adata.obs, pd.DataFrame)):
        raise InputError(
            "`key_added` cannot store a result in a subset of an AnnData that is on disk. Leave it "
            "out, or load the subset with `.to_memory()`."
        )
    if not isinstance(key, str) or key in ("", ".", "..") or "/" in key:
        raise InputError(f"`key_added` must be a name without '/', not {key!r}.")
    earlier = adata.uns.get(key)
    if earlier is not None and not (isinstance(earlier, dict) and "ptde_format" in earlier):
        raise InputError(f"uns[{key!r}] holds something else. Choose another `key_added`.")


def _plain(value: Any) -> Any:
    """A saved AnnData gives lists back as arrays, which pandas cannot compare in attrs."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return np.asarray(value).tolist()


def _arguments_of_first_release(record: dict[str, Any]) -> dict[str, Any]:
    """Migrate a record of 0.1.0, which kept only the descriptions."""
    arguments: dict[str, Plain] = {"use_raw": record["matrix"] == "raw"}
    vectors = []
    if record["matrix"].startswith("layer: "):
        arguments["layer"] = record["matrix"].removeprefix("layer: ")
    if record["depth"] == "vector":
        vectors.append("depth")
    elif record["depth"] == "none" or record["depth"].startswith("obs: "):
        arguments["depth"] = record["depth"].removeprefix("obs: ")
    if "min_weight" in record:
        arguments["min_weight"] = record["min_weight"]
        vectors.append("weights")
    if record["covariates"]:
        arguments["covariates"] = record["covariates"]
    return {"arguments": arguments, "vector_arguments": vectors, "covariate_keys_assumed": True}
