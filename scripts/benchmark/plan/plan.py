"""From a config to the list of cases and runs, and the files that each of them makes."""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmark.errors import BenchmarkError
from benchmark.plan import adapters, plugins
from benchmark.plan.checks import check
from benchmark.plan.config import kept_folder, validated
from benchmark.plan.entries import ScenarioEntry
from benchmark.plan.environment import CONDA_PYTHON, Environment, Versions
from benchmark.plan.runs import Case, Method, Run
from benchmark.plan.simulators import Simulator
from benchmark.plan.tasks import Inference, Task

PAPER_SCENARIO, PAPER_FOCUS_CELLS = "paper", 10_000


def seed_from(*names: object) -> int:
    """A seed that depends on names alone, so that adding to a config changes no other draw."""
    digest = hashlib.sha256("/".join(map(str, names)).encode()).digest()
    return int.from_bytes(digest[:4], "big") >> 1  # R's integers have 31 bits


class Plan:
    def __init__(self, config: Mapping[str, Any], *, conda: bool = False) -> None:
        """`conda` says that Snakemake gives each job a conda environment."""
        self.config, self.conda = validated(config), conda
        self.folder = Path("results", self.config.name)
        self.kept = kept_folder(self.config.kept) if self.config.kept else None
        self.scenarios = {entry.name: entry for entry in self.config.scenarios}
        self.datasets = {entry.name: entry for entry in self.config.datasets}
        self.methods = {e.name: Method(e, adapters.find(e.adapter)) for e in self.config.methods}
        check(self.config, self.methods.values())
        self.simulators = {name: _simulator(entry) for name, entry in self.scenarios.items()}
        own_metrics = [plugins.locate("metric", name) for name in self.config.metrics]
        self.metrics = plugins.shipped("metric") | {path.stem: path for path in own_metrics}
        self._versions: dict[str, Versions] = {}
        if not self.runs:
            raise BenchmarkError(
                "The config has nothing to run: it needs a scenario or a data set, "
                "and a method for its task."
            )

    @cached_property
    def cases(self) -> dict[str, Case]:
        simulated = [
            Case(name, size, replicate, self.simulators[name].task)
            for name, scenario in self.scenarios.items()
            for size in sorted(scenario.n_cells)
            for replicate in range(1, (Case(name, size).choose(scenario.replicates) or 1) + 1)
        ]
        return {case.id: case for case in [*simulated, *map(Case, self.datasets)]}

    @cached_property
    def runs(self) -> list[Run]:
        return [
            Run(method, case)
            for case in self.cases.values()
            for method in self.methods.values()
            if method.runs_on(case) and (case.size or self.datasets[case.scenario].test)
        ]

    @cached_property
    def tested_cases(self) -> list[Case]:
        return list(dict.fromkeys(run.case for run in self.runs))

    @cached_property
    def focus(self) -> Case:
        """Panels a to d: the first scenario, at the size nearest to the paper's."""
        first = self.tested_cases[0].scenario
        sizes = [case for case in self.tested_cases if case.scenario == first]
        return min(sizes, key=lambda case: abs((case.size or 0) - PAPER_FOCUS_CELLS))

    @cached_property
    def case_study(self) -> Case:
        """Panels e and f: the first real data set, or else the first simulation."""
        return min(self.tested_cases, key=lambda case: case.size is not None)

    @property
    def follows_paper(self) -> bool:
        """Whether the paper's own panel a, of t*, belongs in this run."""
        return self.focus.scenario == PAPER_SCENARIO

    def seed(self, *names: object) -> int:
        return seed_from(self.config.seed, *names)

    def data_folder(self, case: Case) -> Path:
        return self.folder / "data" / case.id

    def records(self, run: Run) -> list[Path]:
        folder = self.folder / "runs" / run.method.name / run.case.id
        return [folder / f"shard-{i + 1}-of-{run.n_shards}.json" for i in range(run.n_shards)]

    def has_given_time(self, case: Case) -> bool:
        if case.size:
            return self.scenarios[case.scenario].pseudotime == "given"
        return self.datasets[case.scenario].pseudotime is not None

    def inference(self, case: Case) -> Inference:
        """How pseudotime is inferred for `case` if none is given, and for its subsamples."""
        scenario, seed = self.scenarios.get(case.scenario), self.seed(case.id, "pseudotime")
        smooth = scenario.smooth if scenario else None
        if scenario and scenario.pseudotime == "principal-curve":
            return Inference("principal-curve", smooth, seed, kept=self.kept)
        r_python = Environment("R").interpreter if self._has_slingshot else None
        return Inference("inferred", smooth, seed, r_python, self.kept)

    @cached_property
    def _has_slingshot(self) -> bool:
        return all(Environment("R").versions(["slingshot"]).values())

    def task(self, run: Run) -> Task:
        method = run.method
        subsamples = method.entry.subsamples or method.adapter.subsamples
        return Task(
            case=self.data_folder(run.case),
            adapter=method.adapter.path,
            environment=self._environment(method),
            requires=method.adapter.requires,
            versions=self._installed(method),
            params=method.params,
            threads=method.entry.threads,
            seed=self.seed(run.case.id),
            subsamples=subsamples,
            inference=self.inference(run.case) if subsamples else Inference(),
            subset=method.adapter.subset,
            gene_sample=run.gene_sample,
            kept=None if method.is_ours else self.kept,
        )

    def _environment(self, method: Method) -> Environment:
        entry = method.entry
        python = entry.python or (CONDA_PYTHON if self.conda else None)
        return Environment(method.adapter.language, python, entry.env)

    def _installed(self, method: Method) -> Versions | None:
        """The versions of what `method` needs. Each environment is asked once."""
        environment = self._environment(method)
        if environment.python == CONDA_PYTHON:
            return None
        if (key := repr(environment)) not in self._versions:
            users = [m for m in self.methods.values() if self._environment(m) == environment]
            packages = {package for user in users for package in user.adapter.requires}
            self._versions[key] = environment.versions(sorted(packages))
        needed = [environment.language, *method.adapter.requires]
        return {name: self._versions[key][name] for name in needed}


def _simulator(scenario: ScenarioEntry) -> Simulator:
    try:
        simulator = Simulator(plugins.locate("simulator", scenario.simulator), scenario.settings)
    except BenchmarkError as error:
        raise BenchmarkError(f"In the scenario {scenario.name!r}: {error}") from None
    if simulator.task != "association" and scenario.pseudotime != "given":
        raise BenchmarkError(f"{scenario.name!r} compares {simulator.task}: its time is `given`.")
    return simulator
