"""What the plan tells a job."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark.plan.environment import Environment, Versions


@dataclass(frozen=True)
class Inference:
    """Where a case's pseudotime comes from."""

    source: str = "given"  # or principal-curve; or inferred, which is by Slingshot if it is there
    smooth: int | None = None
    seed: int = 0
    r_python: str | None = None  # the interpreter of an R that has Slingshot
    kept: Path | None = None  # a folder that may hold the pseudotime already


@dataclass(frozen=True)
class Task:
    """All that decides a run's answer. Limits are left out: raising one reruns nothing."""

    case: Path
    adapter: Path
    environment: Environment
    requires: list[str]
    versions: Versions | None  # None for a conda environment, which only the job can ask
    params: dict[str, Any]
    threads: int
    seed: int
    subsamples: int
    inference: Inference  # of the subsamples
    subset: str
    gene_sample: int | None

    @property
    def can_run(self) -> bool:
        return self.versions is None or all(self.versions.values())


@dataclass(frozen=True)
class Limits:
    seconds: float
    megabytes: float
    last_attempt: bool = True
