"""The plan, and the functions that turn wildcards into a step's inputs, arguments and resources."""

import fcntl
import json
import os
import shlex
import sys
from pathlib import Path

ROOT = Path(workflow.basedir)
sys.path.insert(0, str(ROOT / "scripts"))

from benchmark import resources as costs
from benchmark.adapters import local_path
from benchmark.plan import Plan, Run
from ptde.errors import InputError

try:
    PLAN = Plan(config)
except InputError as error:
    raise WorkflowError(str(error)) from None

# Steps use the Python that runs Snakemake, unless a conda environment comes first.
os.environ.update(PATH=os.pathsep.join([str(Path(sys.executable).parent), os.getenv("PATH", "")]))

OUT = PLAN.folder
CASE = str(OUT / "data" / "{scenario}" / "{size}-{replicate}")
CASE_FILES = [f"{CASE}/{name}" for name in ("counts.h5ad", "truth.tsv", "genes.tsv", "case.json")]
CASE_LOG = str(OUT / "logs" / "data" / "{scenario}" / "{size}-{replicate}")
CONDA = str(ROOT / "envs" / "python.yaml")
RECORDS = [path for run in PLAN.runs for path in PLAN.records(run)]
FIDELITY = [name for name, entry in PLAN.datasets.items() if entry["fidelity"]]
STEP = f"python {shlex.quote(str(ROOT / 'scripts' / 'step.py'))} {{params.step:q}} > {{log:q}} 2>&1"


wildcard_constraints:
    scenario="[^/]+",
    method="[^/]+",
    size=r"\d+|all",
    replicate=r"\d+",
    n=r"\d+",


def step(name, **arguments):
    return [name, json.dumps(arguments, default=str, sort_keys=True)]


def code(*patterns):
    """Source files to list as inputs: Snakemake does not notice an edit to an imported module."""
    folders = (ROOT / "scripts" / "benchmark", ROOT / "package" / "src")
    return sorted(path for folder in folders for pattern in patterns for path in folder.glob(pattern))


def case_of(wildcards):
    return PLAN.cases[f"{wildcards.scenario}/{wildcards.size}-{wildcards.replicate}"]


def run_of(wildcards):
    return Run(PLAN.methods[wildcards.method], case_of(wildcards))


def visible_files(folder):
    """What method_input.read opens, and the gene list."""
    names = ("counts.h5ad", "case.json", "genes.tsv", "pseudotime.tsv")
    return [Path(folder, name) for name in names]


def dataset_folder(name):
    return PLAN.data_folder(PLAN.cases[f"{name}/all-1"])


def reference_folder(wildcards):
    name = PLAN.scenarios[wildcards.scenario].get("reference")
    return name and dataset_folder(name)


def reference_files(wildcards):
    return visible_files(folder) if (folder := reference_folder(wildcards)) else []


def simulate_step(wildcards):
    case = case_of(wildcards)
    scenario = PLAN.source(case)
    return step(
        "cases.simulate",
        folder=PLAN.data_folder(case),
        n_cells=case.size,
        n_genes=scenario["n_genes"],
        seed=PLAN.seed(case.id, "counts"),
        settings=scenario["settings"],
        reference=reference_folder(wildcards),
    )


def download_step(wildcards):
    entry = PLAN.datasets[wildcards.scenario]
    path = dataset_path(wildcards.scenario)
    return step("datasets.download", url=entry["url"], checksum=entry["checksum"], path=path)


def dataset_path(name):
    entry = PLAN.datasets[name]
    return local_path(entry["path"]) if "path" in entry else OUT / "downloads" / f"{name}.h5ad"


def dataset_file(wildcards):
    """A dry run needs no data; start_checks refuses a real run without it."""
    path = dataset_path(wildcards.scenario)
    return [path] if "url" in PLAN.datasets[wildcards.scenario] or path.exists() else []


def prepare_step(wildcards):
    case = case_of(wildcards)
    unused = ("credit", "test", "fidelity")
    return step(
        "datasets.prepare",
        folder=PLAN.data_folder(case),
        path=dataset_path(case.scenario),
        entry={key: value for key, value in PLAN.source(case).items() if key not in unused},
        seed=PLAN.seed(case.id, "counts"),
    )


def pseudotime_step(wildcards):
    case = case_of(wildcards)
    if PLAN.has_given_time(case):
        return step("inference.assign", folder=PLAN.data_folder(case))
    return step("inference.assign", **PLAN.inference(case))


def inference_code(wildcards):
    smoother = ["ptde/tools/smoothing.py"] if "smooth" in PLAN.source(case_of(wildcards)) else []
    return code("inference.py", "pseudotime.py", "slingshot.py", "runner/slingshot*.py", *smoother)


def pseudotime_code(wildcards):
    return [] if PLAN.has_given_time(case_of(wildcards)) else inference_code(wildcards)


def run_inputs(wildcards):
    run = run_of(wildcards)
    folder, adapter = PLAN.data_folder(run.case), run.method.adapter
    files = [*visible_files(folder), adapter.path]
    if n := PLAN.task(run)["subsamples"]:
        files.append(folder / f"subsamples-{n}.npz")
    if "ptde" in adapter.requires:  # installed editable, so its version does not follow its code
        files += code("ptde/**/*.py")
    return files


def run_step(wildcards):
    run, shard = run_of(wildcards), int(wildcards.shard)
    output = PLAN.records(run)[shard - 1]
    return step("runner.shard.run", task=PLAN.task(run), shard=shard, n_shards=run.n_shards, output=output)


def run_limits(wildcards, resources):
    allocated = resources.mem_mb if workflow.remote_exec else None
    return json.dumps({"limits": costs.limits(run_of(wildcards), allocated)})


def shape(case):
    """Cells and genes. A real data set's are known once it is prepared, before its jobs start."""
    if case.size:
        return case.size, PLAN.source(case)["n_genes"]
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
    """Refuse missing data and a second run in the same folder.

    Unlike Snakemake's own lock, this one goes with the process, so a killed run just resumes.
    """
    for name, entry in PLAN.datasets.items():
        if "path" in entry and not dataset_path(name).is_file():
            raise WorkflowError(f"Data set {name!r}: there is no file {dataset_path(name)}.")
    OUT.mkdir(parents=True, exist_ok=True)
    lock = os.open(OUT / ".lock", os.O_WRONLY | os.O_CREAT, 0o666)  # open until the process ends
    try:
        fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        raise WorkflowError(f"Another run is writing to {OUT}.") from None
