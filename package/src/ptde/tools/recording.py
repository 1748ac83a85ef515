"""Record a test's arguments, and recall them for a plot or for modules."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ptde.errors import InputError, some_of
from ptde.inputs.dataset import Dataset
from ptde.notices import notify
from ptde.result import Parameters, Plain


def record_arguments(dataset: Dataset, **given: Any) -> dict[str, Any]:
    """The fields `matrix`, `arguments` and `vector_arguments` of `Parameters`."""
    arguments: dict[str, Plain] = {}
    vectors = []
    for name, value in given.items():
        if name == "depth" and value is None:
            value = "none"
        if value is None or (isinstance(value, list | tuple) and not value):
            continue
        plain = np.asarray(value).item() if isinstance(value, Real | np.bool_) else None
        plain = _as_keys(dataset, value) if plain is None else plain
        if plain is None:
            vectors.append(name)
        else:
            arguments[name] = plain
    layer = given.get("layer")
    matrix = "raw" if given.get("use_raw") else "X" if layer is None else f"layer: {layer}"
    return {"matrix": matrix, "arguments": arguments, "vector_arguments": vectors}


def _as_keys(dataset: Dataset, value: Any) -> str | list[str] | None:
    """The keys that give the same values. A Series counts only if it equals its namesake in obs."""
    if isinstance(value, str):
        return value
    if dataset.adata is None:
        return None
    obs = dataset.adata.obs
    if isinstance(value, pd.Series):
        name = value.name
        return name if isinstance(name, str) and name in obs and value.equals(obs[name]) else None
    if isinstance(value, pd.DataFrame):
        value = [column for _, column in value.items()]
    if not isinstance(value, list | tuple) or len(value) == len(obs):
        return None
    keys = [_as_keys(dataset, item) for item in value]
    names = [key for key in keys if isinstance(key, str)]
    return names if len(names) == len(keys) else None


def recall_arguments(
    data: Any, parameters: Parameters | None, given: Mapping[str, Any], needed: tuple[str, ...]
) -> dict[str, Any]:
    """`given`, completed with the test's own values of the `needed` arguments."""
    if parameters is None:
        return dict(given)
    recalled = {name: parameters.arguments[name] for name in needed if name in parameters.arguments}
    if not isinstance(data, AnnData) or not given.keys().isdisjoint({"layer", "use_raw"}):
        recalled = {name: recalled[name] for name in recalled.keys() - {"layer", "use_raw"}}
    for name in needed:
        if name not in given and name in parameters.vector_arguments:
            raise InputError(f"`result` was computed with `{name}`. Pass the same `{name}` here.")
    is_assumed = parameters.details.get("covariate_keys_assumed")
    if is_assumed and "covariates" in recalled.keys() - given.keys():
        notify(
            "Release 0.1.0 recorded only the names of covariates, so "
            f"{some_of(parameters.covariates)} is read from obs. If the test was given other "
            "values, pass them as `covariates`."
        )
    return {**recalled, **given}
