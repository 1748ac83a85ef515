"""From a config to its design, and to what is installed here to carry it out."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from benchmark.errors import BenchmarkError
from benchmark.plan import adapters, plugins
from benchmark.plan.checks import check
from benchmark.plan.config import validated
from benchmark.plan.design import Design
from benchmark.plan.entries import ScenarioEntry
from benchmark.plan.environment import CONDA_PYTHON, Environment, Versions
from benchmark.plan.runs import Case, Method, Run
from benchmark.plan.simulators import Simulator
from benchmark.plan.tasks import Inference, Task


class Plan(Design):
    def __init__(self, config: Mapping[str, Any], *, conda: bool = False) -> None:
        """`conda` says that Snakemake gives each job a conda environment."""
        checked = validated(config)
        to_run = [entry for entry in checked.methods if not entry.results]
        methods = {entry.name: Method(entry, adapters.find(entry.adapter)) for entry in to_run}
        check(checked, methods.values())
        self.simulators = {entry.name: _simulator(entry) for entry in checked.scenarios}
        tasks = {name: simulator.task for name, simulator in self.simulators.items()}
        own_metrics = [plugins.locate("metric", name) for name in checked.metrics]
        metrics = plugins.shipped("metric") | {path.stem: path for path in own_metrics}
        super().__init__(checked, methods, tasks, metrics)
        self.conda = conda
        self._versions: dict[str, Versions] = {}
        if not self.runs:
            raise BenchmarkError(
                "The config has nothing to run: it needs a scenario or a data set, "
                "and a method for its task."
            )

    def inference(self, case: Case) -> Inference:
        inference = super().inference(case)
        if inference.source == "inferred" and self._has_slingshot:
            return replace(inference, r_python=Environment("R").interpreter)
        return inference

    @cached_property
    def _has_slingshot(self) -> bool:
        return all(Environment("R").versions(["slingshot"]).values())

    def task(self, run: Run) -> Task:
        environment, versions = self._environment(run.method), self._installed(run.method)
        return replace(super().task(run), environment=environment, versions=versions)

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
