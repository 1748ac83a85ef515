"""What a Python adapter is told, besides the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass
class Job:
    params: dict[str, Any]  # the adapter's defaults, updated from the config
    covariates: list[str]  # columns of data.obs to adjust for
    threads: int
    seed: int
    size_factors: np.ndarray  # each cell's depth, corrected for the genes that change with time
    subsamples: np.ndarray | None = None  # cells x n re-inferred pseudotimes, NaN if left out
    shared: Any = None  # what the adapter's prepare() returned
