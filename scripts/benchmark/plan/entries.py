"""A checked config, as types. The schema holds the defaults, and docs/configuration.md the keys."""

from dataclasses import dataclass
from typing import Any

BySize = int | dict[str, int]

# For each task, the columns of a case's cells that a method gets beside pseudotime and covariates.
TASK_COLUMNS = {
    "association": [],
    "conditions": ["condition", "sample"],
    "lineages": ["weight1", "weight2"],
}


@dataclass(frozen=True)
class MethodEntry:
    name: str
    adapter: str
    params: dict[str, Any]
    env: dict[str, str]
    threads: int
    time_limit_seconds: float
    memory_limit_mb: int
    only: list[str] | None = None
    max_cells: int | None = None
    replicates: BySize | None = None
    gene_sample: BySize | None = None
    shards: BySize | None = None
    subsamples: int | None = None
    python: str | None = None
    conda: str | None = None
    results: str | None = None  # a finished table, in place of an adapter
    setting_of: str | None = None  # the method that this is tried for, in tuning


@dataclass(frozen=True)
class ScenarioEntry:
    name: str
    n_cells: list[int]
    n_genes: int
    replicates: BySize
    pseudotime: str
    simulator: str
    settings: dict[str, Any]
    smooth: int | None = None
    reference: str | None = None


@dataclass(frozen=True)
class Selection:
    """What to take from a data set's file."""

    covariates: list[str]
    keep: dict[str, list[Any]]
    min_cells: int
    layer: str | None = None
    pseudotime: str | None = None
    truth: str | None = None
    cell_type: str | None = None
    embedding: str | None = None


@dataclass(frozen=True, kw_only=True)
class DatasetEntry(Selection):
    name: str
    test: bool
    fidelity: bool
    path: str | None = None
    url: str | None = None
    checksum: str | None = None
    loader: str | None = None
    credit: str = ""


@dataclass(frozen=True)
class Config:
    name: str
    seed: int
    alpha: float
    methods: list[MethodEntry]
    scenarios: list[ScenarioEntry]
    datasets: list[DatasetEntry]
    metrics: list[str]
    controls: bool
    kept: str | None = None
    mirror: str | None = None
