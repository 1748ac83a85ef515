"""A run is a method on a case."""

from dataclasses import dataclass
from typing import Any

from benchmark.plan.adapters import Adapter
from benchmark.plan.entries import BySize, MethodEntry


@dataclass(frozen=True)
class Case:
    """One matrix: a replicate of a scenario at one size, or a real data set (no size)."""

    scenario: str
    size: int | None = None
    replicate: int = 1
    task: str = "association"

    @property
    def id(self) -> str:
        return f"{self.scenario}/{self.size or 'all'}-{self.replicate}"

    @property
    def place(self) -> tuple[str, int | None]:
        """What replicates have in common."""
        return self.scenario, self.size

    def choose(self, setting: BySize | None) -> int | None:
        """A setting's value here: under this scenario's name, else the last size reached."""
        if not isinstance(setting, dict):
            return setting
        if self.scenario in setting:
            return setting[self.scenario]
        reached = [key for key in setting if key.isdigit() and int(key) <= (self.size or 0)]
        return setting[max(reached, key=int)] if reached else None


@dataclass(frozen=True)
class Method:
    entry: MethodEntry
    adapter: Adapter

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def params(self) -> dict[str, Any]:
        return (self.adapter.params or {}) | self.entry.params

    @property
    def is_ours(self) -> bool:
        return "ptde" in self.adapter.requires

    def runs_on(self, case: Case) -> bool:
        entry = self.entry
        return (
            case.task == self.adapter.task
            and (entry.only is None or case.scenario in entry.only)
            and (case.size or 0) <= (entry.max_cells or float("inf"))
            and case.replicate <= (case.choose(entry.replicates) or case.replicate)
        )


@dataclass(frozen=True)
class Run:
    method: Method
    case: Case

    @property
    def n_shards(self) -> int:
        return self.case.choose(self.method.entry.shards) or 1

    @property
    def gene_sample(self) -> int | None:
        return self.case.choose(self.method.entry.gene_sample)
