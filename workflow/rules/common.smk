"""The plan, and the functions that turn wildcards into a step's inputs, arguments and resources."""

import fcntl
import hashlib
import json
import os
import shlex
import sys
from dataclasses import fields
from pathlib import Path

sys.path.insert(0, str(ROOT / "scripts"))

from pydantic import TypeAdapter
from pydantic_core import to_json
from snakemake_interface_executor_plugins.settings import DeploymentMethod

from benchmark import kept
from benchmark.errors import BenchmarkError
from benchmark.fingerprints import bridge
from benchmark.plan import downloads, plugins
from benchmark.plan import resources as costs
from benchmark.plan.design import Design
from benchmark.plan.entries import Selection
from benchmark.plan.environment import Environment
from benchmark.plan.plan import Plan
from benchmark.plan.runs import Run
from benchmark.plan.sources import checksum, sources
from benchmark.plan.tasks import Inference

try:
    PLAN = Plan(config, conda=DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method)
except BenchmarkError as error:
    raise WorkflowError(str(error)) from None

# Steps use the Python that runs Snakemake, unless a conda environment comes first.
os.environ.update(PATH=os.pathsep.join([str(Path(sys.executable).parent), os.getenv("PATH", "")]))

OUT = PLAN.folder
CASE = str(OUT / "data" / "{scenario}" / "{size}-{replicate}")
CASE_LOG = str(OUT / "logs" / "data" / "{scenario}" / "{size}-{replicate}")
CONDA = {"Python": str(ROOT / "envs" / "python.yaml"), "R": str(ROOT / "envs" / "r.yaml")}
DOWNLOADS = {file.key: file for entry in PLAN.datasets.values() for file in downloads.needed_by(entry)}
KEPT = hashlib.sha256(" ".join(kept.contents(PLAN.kept) if PLAN.kept else []).encode()).hexdigest()
DESIGN = TypeAdapter(Design).dump_json(PLAN).decode()


wildcard_constraints:
    scenario="[^/]+",
    method="[^/]+",
    size=r"\d+|all",
    replicate=r"\d+",
    n=r"\d+",


def step(call, python="python"):
    """The shell command for a function of scripts/benchmark, with its arguments."""
    return f"{shlex.quote(python)} {shlex.quote(str(ROOT / 'scripts' / 'step.py'))} {call} > {{log:q}} 2>&1"


def code(*starts):
    """A checksum of these modules of scripts/benchmark, or files, and all that they import."""
    named = (f"benchmark.{start}" if isinstance(start, str) else start for start in starts)
    return checksum(ROOT / "scripts" / "step.py", *named)


def as_json(value):
    return to_json(value).decode()


def captioned(path, caption, category):
    return report(str(path), str(CAPTIONS / f"{caption}.rst"), category, labels={"name": path.stem})


def folder_of(name):
    """The folder that holds a rule's inputs of that name."""
    return lambda wildcards, input: os.path.dirname(input[name][0])


def case_of(wildcards):
    return PLAN.cases[f"{wildcards.scenario}/{wildcards.size}-{wildcards.replicate}"]


def scenario_of(wildcards):
    return PLAN.scenarios[wildcards.scenario]


def run_of(wildcards):
    return Run(PLAN.methods[wildcards.method], case_of(wildcards))


def case_files(folder):
    """A finished case, without its truth."""
    return [Path(folder, name) for name in ("counts.h5ad", "case.json", "genes.tsv", "pseudotime.tsv")]


def dataset_folder(name):
    return PLAN.data_folder(PLAN.cases[f"{name}/all-1"])


def reference_folder(wildcards):
    name = scenario_of(wildcards).reference
    return name and dataset_folder(name)


def reference_files(wildcards):
    folder = reference_folder(wildcards)
    return case_files(folder) if folder else []


def model_of(wildcards):
    has_fit = PLAN.simulators[wildcards.scenario].has_fit
    return OUT / "models" / wildcards.scenario if has_fit else None


def kept_times(wildcards):
    """A param by which our curve gives way to Slingshot's, should that come to be kept."""
    case = case_of(wildcards)
    return None if PLAN.has_given_time(case) or PLAN.inference(case).r_python else KEPT


def records(runs):
    return [str(path) for run in runs for path in PLAN.records(run)]


def peer_records(wildcards):
    """The kept answers are one file, and only the other runs need a job."""
    if not PLAN.kept:
        return records(PLAN.peer_runs)
    output = checkpoints.recall.get().output
    found = set(json.loads(Path(output.paths).read_text()))
    return [output.records, *(path for path in records(PLAN.peer_runs) if path not in found)]


OWN_RECORDS = records(run for run in PLAN.runs if run.method.is_ours)


def simulator_code(wildcards):
    simulator, data = PLAN.simulators[wildcards.scenario], ROOT / "scripts" / "benchmark" / "data"
    beside = [simulator.path.with_suffix(".R")] if simulator.r_packages else []
    return code("data.simulation", simulator.path, data / "profile.json", *filter(Path.exists, beside))


def loader_of(wildcards):
    return plugins.locate("loader", PLAN.datasets[wildcards.scenario].loader)


def dataset_path(name):
    entry = PLAN.datasets[name]
    if entry.path:
        return plugins.local_path(entry.path)
    return downloaded(name)[0] if entry.url else OUT / "loaded" / f"{name}.h5ad"


def downloaded(name):
    return [OUT / "downloads" / file.key for file in downloads.needed_by(PLAN.datasets[name])]


def dataset_file(wildcards):
    """A dry run needs no data; start_checks refuses a real run without it."""
    path = dataset_path(wildcards.scenario)
    return [] if PLAN.datasets[wildcards.scenario].path and not path.exists() else [path]


def selection_of(wildcards):
    entry = PLAN.datasets[wildcards.scenario]
    return as_json({field.name: getattr(entry, field.name) for field in fields(Selection)})


def pseudotime_source(wildcards):
    case = case_of(wildcards)
    return as_json(Inference() if PLAN.has_given_time(case) else PLAN.inference(case))


def inference_code(wildcards):
    scenario = PLAN.scenarios.get(wildcards.scenario)
    smoother = sources("ptde") if scenario and scenario.smooth else []
    return code("data.inference", "data.slingshot_worker", *smoother)


def method_code(wildcards):
    adapter = run_of(wildcards).method.adapter
    return code("runner.shard", *bridge(adapter.language), adapter.path)


def subsamples_of(wildcards):
    task = PLAN.task(run_of(wildcards))
    return task.case / f"subsamples-{task.subsamples}.npz" if task.subsamples and task.can_run else []


def conda_environment(wildcards):
    method = run_of(wildcards).method
    own = method.entry.conda
    return str(plugins.local_path(own).resolve()) if own else CONDA[method.adapter.language]


def run_limits(wildcards, resources):
    allocated = resources.mem_mb if workflow.remote_exec else None
    return as_json(costs.limits(run_of(wildcards), allocated))


def shape(case):
    """Cells and genes. A real data set's are known once it is prepared, before its jobs start."""
    if case.size:
        return case.size, PLAN.scenarios[case.scenario].n_genes
    path = PLAN.data_folder(case) / "case.json"
    stored = json.loads(path.read_text()) if path.exists() else {"n_cells": 0, "n_genes": 0}
    return stored["n_cells"], stored["n_genes"]


def data_cost(resource, case=None):
    def estimate(wildcards, input, attempt):
        repeats = int(wildcards.get("n", 1))
        return costs.for_data(*shape(case or case_of(wildcards)), attempt, repeats)[resource]

    return estimate


def run_cost(resource):
    def estimate(wildcards, input, attempt):
        run = run_of(wildcards)
        return costs.for_run(run, *shape(run.case), attempt)[resource]

    return estimate


def start_checks():
    """Refuse missing data or simulators, an environment that would be ignored, and a second run in one folder.

    Unlike Snakemake's own lock, this one goes with the process, so a killed run just resumes.
    """
    for name, entry in PLAN.datasets.items():
        if entry.path and not dataset_path(name).is_file():
            raise WorkflowError(f"Data set {name!r}: there is no file {dataset_path(name)}.")
    for name, simulator in PLAN.simulators.items():
        if simulator.r_packages and not all(Environment("R").versions(simulator.r_packages).values()):
            packages = ", ".join(simulator.r_packages)
            raise WorkflowError(f"Scenario {name!r} needs R with {packages}: see docs/r-methods.md.")
    for method in PLAN.methods.values():
        if method.entry.conda and not PLAN.conda:
            raise WorkflowError(f"{method.name} names a conda environment: add ARGS='--sdm conda'.")
    OUT.mkdir(parents=True, exist_ok=True)
    lock = os.open(OUT / ".lock", os.O_WRONLY | os.O_CREAT, 0o666)  # open until the process ends
    try:
        fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        raise WorkflowError(f"Another run is writing to {OUT}.") from None
    if not PLAN.kept:  # or `make keep` would take these for this run's answers
        PLAN.recalled.unlink(missing_ok=True)
