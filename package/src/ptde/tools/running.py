"""What every test does around its statistics: describe the study, record it, store the result."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd

from ptde._compiled.blas import one_blas_thread
from ptde.inputs.batches import refuse_unused_samples
from ptde.inputs.dataset import Dataset
from ptde.inputs.study import Study, describe_study
from ptde.inputs.types import Arguments
from ptde.notices import collect_notices
from ptde.result import Parameters, Plain, Result, check_key
from ptde.tools.reader import Reader

# The arguments that repeat a test: those of all tests, and each test's own.
_RECORDED = ("layer", "use_raw", "values", "depth", "covariates", "samples", "weights")
_RECORDED_LIMITS = ("min_weight", "min_cells", "min_fold_change")
_OWN = {
    "association": ("inferred",),
    "condition": ("condition", "reference", "design", "contrast", "pairwise", "match_times"),
    "lineage": ("pairwise", "match_times"),
}


def run_test(
    test: Callable[[Study, Reader], Result], arguments: Arguments, reader: Reader | None = None
) -> Result:
    """Tests of one matrix may share a `reader`, which is then left open."""
    with collect_notices() as notices:
        study = describe_study(arguments, None if reader is None else reader.dataset)
        if arguments.key_added is not None:
            check_key(study.dataset.adata, arguments.key_added)
        refuse_unused_samples(study, study.lineages, "pseudotime")
        with one_blas_thread(), Reader(study) as own:
            result = replace(test(study, reader or own), notices=notices)
    if arguments.key_added is not None:
        result.store(study.dataset.adata, arguments.key_added)
    return result


def record(
    test: str, study: Study, scale: str, n_cells: list[int], details: Mapping[str, Plain]
) -> Parameters:
    """`n_cells` counts the cells that were used in each lineage."""
    given, arguments, vectors = study.arguments, {}, []
    for name in (*_RECORDED, *_RECORDED_LIMITS, *_OWN[test]):
        value = "none" if name == "depth" and study.depth is None else getattr(given, name)
        if value is None or value is ... or (isinstance(value, list | tuple) and not value):
            continue
        is_number = isinstance(value, Real | np.bool_)
        plain = np.asarray(value).item() if is_number else _as_keys(study.dataset, value)
        if name == "contrast" and plain is None:  # weights, or groups that are numbers
            plain = np.asarray(value).tolist()
        if plain is None:
            vectors.append(name)
        else:
            arguments[name] = plain
    common: dict[str, Plain] = {
        "units": "cells" if study.samples is None else "samples",
        "min_cells": int(given.min_cells),
        "min_fold_change": float(given.min_fold_change),
    }
    return Parameters(
        test=test,
        matrix=study.dataset.source,
        scale=scale,
        depth="none" if study.depth is None else study.depth.name,
        covariates=[covariate.name for covariate in study.covariates],
        covariate_kinds=[covariate.kind for covariate in study.covariates],
        lineages=[lineage.name for lineage in study.lineages],
        n_cells=n_cells,
        n_cells_left_out=[len(study.dataset.cells) - count for count in n_cells],
        arguments=arguments,
        vector_arguments=vectors,
        details={**common, **details},
    )


def _as_keys(dataset: Dataset, value: object) -> str | list[str] | None:
    """The keys that give the same values. A Series counts only if it equals its namesake in obs."""
    if isinstance(value, str):
        return value
    if dataset.adata is None:
        return None
    obs = dataset.obs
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
