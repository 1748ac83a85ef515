"""A benchmark's cases and runs, and the files that each makes. Steps are given it as JSON."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmark.plan.config import kept_folder
from benchmark.plan.entries import Config, DatasetEntry, ScenarioEntry
from benchmark.plan.environment import Environment
from benchmark.plan.runs import Case, Method, Run
from benchmark.plan.tasks import Inference, Task

PAPER_SCENARIO, PAPER_FOCUS_CELLS = "paper", 10_000


def seed_from(*names: object) -> int:
    """A seed that depends on names alone, so that adding to a config changes no other draw."""
    digest = hashlib.sha256("/".join(map(str, names)).encode()).digest()
    return int.from_bytes(digest[:4], "big") >> 1  # R's integers have 31 bits


@dataclass
class Design:
    """A checked config with what its plug-in files declare, so that no step reads them again."""

    config: Config
    methods: dict[str, Method]  # those that the workflow runs
    tasks: dict[str, str]  # by scenario
    metrics: dict[str, Path]

    @property
    def folder(self) -> Path:
        return Path("results", self.config.name)

    @property
    def kept(self) -> Path | None:
        return kept_folder(self.config.kept) if self.config.kept else None

    @property
    def recalled(self) -> Path:
        """The records that were found among the kept answers, by the path that each stands for."""
        return self.folder / "recalled.json"

    @cached_property
    def scenarios(self) -> dict[str, ScenarioEntry]:
        return {entry.name: entry for entry in self.config.scenarios}

    @cached_property
    def datasets(self) -> dict[str, DatasetEntry]:
        return {entry.name: entry for entry in self.config.datasets}

    @cached_property
    def cases(self) -> dict[str, Case]:
        simulated = [
            Case(name, size, replicate, self.tasks[name])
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
    def peer_runs(self) -> list[Run]:
        """Those that can be kept. ptde's cannot, as its version does not follow its source."""
        return [run for run in self.runs if not run.method.is_ours]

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
        is_ours = scenario and scenario.pseudotime == "principal-curve"
        smooth = scenario.smooth if scenario else None
        return Inference("principal-curve" if is_ours else "inferred", smooth, seed, kept=self.kept)

    def task(self, run: Run) -> Task:
        method, entry = run.method, run.method.entry
        subsamples = entry.subsamples or method.adapter.subsamples
        return Task(
            case=self.data_folder(run.case),
            adapter=method.adapter.path,
            environment=Environment(method.adapter.language, entry.python, entry.env),
            requires=method.adapter.requires,
            versions=None,
            params=method.params,
            threads=entry.threads,
            seed=self.seed(run.case.id),
            subsamples=subsamples,
            inference=self.inference(run.case) if subsamples else Inference(),
            subset=method.adapter.subset,
            gene_sample=run.gene_sample,
        )
