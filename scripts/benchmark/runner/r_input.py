"""Lay a task's data out as raw arrays that R reads without a copy or a package.

This is a process of its own, so that neither its time nor its memory counts against a method.
A cells x genes matrix by rows has the layout of R's genes x cells matrix by columns.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmark.runner import method_input
from benchmark.runner.size_factors import size_factors

_BLOCK_VALUES = 2**23


def write(folder: Path) -> None:
    task = json.loads((folder / "task.json").read_text(encoding="utf-8"))
    data, subsamples = method_input.read(Path(task["case"]), task["subsamples"])
    counts = data.X
    counts.sort_indices()
    counts.indices.astype(np.int32, copy=False).tofile(folder / "indices")
    counts.indptr.astype(np.int32, copy=False).tofile(folder / "indptr")
    counts.data.astype(np.float32, copy=False).tofile(folder / "values")
    if subsamples is not None:
        subsamples.T.astype(float).tofile(folder / "subsamples")

    whole = bool((counts.data == np.rint(counts.data)).all())
    genes = data.var_names.get_indexer(task["genes"])
    rows = max(1, _BLOCK_VALUES // len(genes))
    with (folder / "dense").open("wb") as file:
        for start in range(0, data.n_obs, rows):
            block = counts[start : start + rows][:, genes].toarray()
            block.astype(np.int32 if whole else np.float32).tofile(file)

    description = {
        "mode": "integer" if whole else "double",
        "size_factors": size_factors(counts, data.obs["pseudotime"].to_numpy()).tolist(),
        "all_genes": data.var_names.tolist(),
        "cell_names": data.obs_names.tolist(),
        "cells": {key: _column(column) for key, column in data.obs.items()},
    }
    (folder / "input.json").write_text(json.dumps(description), encoding="utf-8")


def _column(column: pd.Series) -> list[float] | list[str]:
    return column.astype(float if pd.api.types.is_numeric_dtype(column) else str).tolist()


if __name__ == "__main__":
    write(Path(sys.argv[1]))
