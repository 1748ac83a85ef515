"""From a config to the list of data sets and runs, and the files that each of them makes."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmark import adapters
from benchmark.adapters import Adapter, Environment
from benchmark.config import Entry, validated
from benchmark.scenario_settings import Settings
from ptde.errors import InputError, unknown_name

PAPER_FOCUS_CELLS = 10_000


def seed_from(*names: object) -> int:
    """A seed that depends on names alone, so that adding to a config changes no other draw."""
    digest = hashlib.sha256("/".join(map(str, names)).encode()).digest()
    return int.from_bytes(digest[:4], "big") >> 1  # R's integers have 31 bits


@dataclass(frozen=True)
class Case:
    """One matrix: a replicate of a scenario at one size, or a real data set (no size)."""

    scenario: str
    size: int | None = None
    replicate: int = 1

    @property
    def id(self) -> str:
        return f"{self.scenario}/{self.size or 'all'}-{self.replicate}"

    def choose(self, setting: int | Mapping[str, int] | None) -> int | None:
        """A setting's value here: under this scenario's name, else the last size reached."""
        if not isinstance(setting, Mapping):
            return setting
        if self.scenario in setting:
            return setting[self.scenario]
        reached = [key for key in setting if key.isdigit() and int(key) <= (self.size or 0)]
        return setting[max(reached, key=int)] if reached else None


@dataclass(frozen=True)
class Method:
    entry: Entry
    adapter: Adapter

    @property
    def name(self) -> str:
        return self.entry["name"]

    @property
    def environment(self) -> Environment:
        return Environment(self.adapter.language, self.entry.get("python"), self.entry["env"])

    @property
    def subsamples(self) -> int:
        return self.entry.get("subsamples", self.adapter.subsamples)

    def runs_on(self, case: Case) -> bool:
        return (
            case.scenario in self.entry.get("only", [case.scenario])
            and (case.size or 0) <= self.entry.get("max_cells", float("inf"))
            and case.replicate <= (case.choose(self.entry.get("replicates")) or case.replicate)
        )


@dataclass(frozen=True)
class Run:
    method: Method
    case: Case

    @property
    def n_shards(self) -> int:
        return self.case.choose(self.method.entry.get("shards")) or 1


class Plan:
    def __init__(self, config: Mapping[str, Any]) -> None:
        self.config = validated(config)
        self.folder = Path("results", self.config["name"])
        self.scenarios = {entry["name"]: entry for entry in self.config["scenarios"]}
        self.datasets = {entry["name"]: entry for entry in self.config["datasets"]}
        shared = {
            key: self.config[key] for key in ("threads", "time_limit_seconds", "memory_limit_mb")
        }
        self.methods = {
            entry["name"]: Method(
                shared | entry, adapters.find(entry.get("adapter", entry["name"]))
            )
            for entry in self.config["methods"]
        }
        self._versions: dict[str, dict[str, str | None]] = {}
        self._check()

    @cached_property
    def cases(self) -> dict[str, Case]:
        simulated = [
            Case(name, size, replicate)
            for name, scenario in self.scenarios.items()
            for size in sorted(scenario["n_cells"])
            for replicate in range(1, (Case(name, size).choose(scenario["replicates"]) or 1) + 1)
        ]
        return {case.id: case for case in [*simulated, *map(Case, self.datasets)]}

    @cached_property
    def runs(self) -> list[Run]:
        return [
            Run(method, case)
            for case in self.cases.values()
            for method in self.methods.values()
            if method.runs_on(case) and self.source(case).get("test", True)
        ]

    @cached_property
    def tested_cases(self) -> list[Case]:
        return list(dict.fromkeys(run.case for run in self.runs))

    @property
    def focus(self) -> Case:
        """Panels a to d: the first scenario, at the size nearest to the paper's."""
        first = [
            case for case in self.tested_cases if case.scenario == self.tested_cases[0].scenario
        ]
        return min(first, key=lambda case: abs((case.size or 0) - PAPER_FOCUS_CELLS))

    @property
    def case_study(self) -> Case:
        """Panels e and f: the first real data set, or else the first simulation."""
        return min(self.tested_cases, key=lambda case: case.size is not None)

    def source(self, case: Case) -> Entry:
        return (self.scenarios if case.size else self.datasets)[case.scenario]

    def seed(self, *names: object) -> int:
        return seed_from(self.config["seed"], *names)

    def data_folder(self, case: Case) -> Path:
        return self.folder / "data" / case.id

    def records(self, run: Run) -> list[Path]:
        folder = self.folder / "runs" / run.method.name / run.case.id
        return [folder / f"shard-{i + 1}-of-{run.n_shards}.json" for i in range(run.n_shards)]

    def versions(self, method: Method) -> dict[str, str | None]:
        """What `method` needs, with None for what is missing. Each environment is asked once."""
        environment = method.environment
        key = repr(environment)
        if key not in self._versions:
            users = [other for other in self.methods.values() if other.environment == environment]
            packages = {package for user in users for package in user.adapter.requires}
            self._versions[key] = environment.versions(sorted(packages))
        needed = [environment.language, *method.adapter.requires]
        return {name: self._versions[key][name] for name in needed}

    def inference(self, case: Case) -> Entry:
        """How pseudotime is inferred for `case` if none is given, and for its subsamples."""
        entry = self.source(case)
        ours = entry.get("pseudotime") == "principal-curve" or not self._has_slingshot
        return {
            "folder": str(self.data_folder(case)),
            "source": "principal-curve" if ours else "slingshot",
            "smooth": entry.get("smooth"),
            "seed": self.seed(case.id, "pseudotime"),
        }

    def has_given_time(self, case: Case) -> bool:
        entry = self.source(case)
        return entry["pseudotime"] == "given" if case.size else "pseudotime" in entry

    @cached_property
    def _has_slingshot(self) -> bool:
        return all(Environment("R").versions(["slingshot"]).values())

    def task(self, run: Run) -> Entry:
        """All that decides a run's answer. Limits are left out: raising one reruns nothing."""
        method, versions = run.method, self.versions(run.method)
        return {
            "data": str(self.data_folder(run.case)),
            "adapter": str(method.adapter.path),
            "language": method.adapter.language,
            "python": method.entry.get("python"),
            "env": method.entry["env"],
            "versions": versions,
            "params": (method.adapter.params or {}) | method.entry["params"],
            "threads": method.entry["threads"],
            "seed": self.seed(run.case.id),
            "subsamples": method.subsamples if all(versions.values()) else 0,
            "subset": method.adapter.subset,
            "gene_sample": run.case.choose(method.entry.get("gene_sample")),
        }

    def _check(self) -> None:
        sources = [entry["name"] for entry in self.config["scenarios"] + self.config["datasets"]]
        for names in (sources, [entry["name"] for entry in self.config["methods"]]):
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                raise InputError(f"The config uses the name {repeated[0]!r} twice.")
        for name, scenario in self.scenarios.items():
            _check_names("size", scenario["replicates"], [name])
            if "reference" in scenario:
                _check_names("data set", [scenario["reference"]], list(self.datasets))
            _check_scenario(scenario)
        for name, dataset in self.datasets.items():
            if ("path" in dataset) == ("url" in dataset):
                raise InputError(f"Data set {name!r} needs either a path or a url.")
        for method in self.methods.values():
            for key in ("only", "replicates", "gene_sample", "shards"):
                _check_names("scenario or data set", method.entry.get(key), sources)
            _check_method(method)
        if not self.runs:
            raise InputError("The config has nothing to run: it needs a scenario or a data set.")


def _check_names(what: str, names: Any, known: list[str]) -> None:
    """`names` is a list, a setting by size, or something that holds no names."""
    for name in names if isinstance(names, list | dict) else ():
        if name not in known and not (isinstance(names, dict) and name.isdigit()):
            raise unknown_name(what, name, known)


def _check_scenario(scenario: Entry) -> None:
    if "smooth" in scenario and scenario["pseudotime"] == "given":
        raise InputError(f"Scenario {scenario['name']!r} smooths, but infers no pseudotime.")
    if scenario["settings"]:
        _check_names("setting", list(scenario["settings"]), [f.name for f in fields(Settings)])
        try:
            Settings(**scenario["settings"])
        except (ValueError, TypeError) as error:
            raise InputError(f"In the settings of {scenario['name']!r}: {error}") from error


def _check_method(method: Method) -> None:
    entry, adapter = method.entry, method.adapter
    if adapter.params is not None:
        _check_names(f"{method.name} parameter", list(entry["params"]), list(adapter.params))
    if "shards" in entry and adapter.subset != "exact":
        raise InputError(f"{method.name} cannot run in shards: its adapter lacks 'subset: exact'.")
    if "gene_sample" in entry and adapter.subset == "never":
        raise InputError(f"{method.name} needs all genes, so it cannot take a gene_sample.")
