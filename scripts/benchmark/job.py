"""What a Python adapter is told, besides the data."""

from dataclasses import dataclass
from typing import Any


@dataclass
class Job:
    params: dict[str, Any]  # the adapter's defaults, updated from the config
    covariates: list[str]  # columns of data.obs to adjust for
    threads: int
    seed: int
    subsamples: Any = None  # cells x n re-inferred pseudotimes, NaN for cells left out
    shared: Any = None  # what the adapter's prepare() returned
