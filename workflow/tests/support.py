"""Ways to drive the runner and the workflow as a user would."""

import os
import subprocess
import sys
import textwrap
import time
from dataclasses import replace
from functools import cache

import psutil
import pytest
import yaml

from benchmark.data import inference, simulation
from benchmark.plan import adapters, plugins
from benchmark.plan.environment import Environment
from benchmark.plan.plan import Plan
from benchmark.plan.plugins import REPOSITORY
from benchmark.plan.tasks import Limits
from benchmark.runner.shard import execute
from benchmark.storage import read_table

TINY = {"name": "tiny", "n_cells": [100], "n_genes": 40}
ROOMY = Limits(600, 8000)
SIMULATOR_OF = {"association": "fitted", "conditions": "donors", "lineages": "fork"}


def write_adapter(folder, body, name="method", header=""):
    """A Python adapter whose run() has this body."""
    path = folder / f"{name}.py"
    imports = "import os, subprocess, sys, time\nimport numpy as np, pandas as pd\n"
    function = "def run(data, job):\n" + textwrap.indent(textwrap.dedent(body), "    ")
    path.write_text(f"{header}\n{imports}{function}\n")
    return str(path)


def task_for(case, adapter, **entry):
    scenario = TINY | {"simulator": SIMULATOR_OF[adapters.find(adapter).task]}
    method = {"name": "m", "adapter": adapter, **entry}
    plan = Plan({"name": "x", "scenarios": [scenario], "methods": [method]})
    return replace(plan.task(plan.runs[0]), case=case)


def make_case(folder, simulator, n_cells, n_genes, reference=None, seed=1, **settings):
    path = plugins.locate("simulator", simulator)
    simulation.simulate(folder, path, settings, n_cells, n_genes, seed, reference)
    inference.assign(folder)
    return folder


def run_adapter(case, adapter, seconds=300, megabytes=8000, **entry):
    return execute(task_for(case, adapter, **entry), Limits(seconds, megabytes))


@cache
def _missing_in_r(packages):
    return [name for name, version in Environment("R").versions(packages).items() if not version]


def need_r(*packages):
    """Skip without them; but CI promises to have those in PTDE_REQUIRE_R."""
    if missing := _missing_in_r(packages):
        assert not set(missing) & set(os.environ.get("PTDE_REQUIRE_R", "").split())
        pytest.skip(f"not installed: {', '.join(missing)}")


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Project:
    """A user's folder, with a config in it and the repository elsewhere."""

    def __init__(self, folder):
        folder.mkdir()
        self.folder, self.results = folder, folder / "results" / "test"

    def configure(self, **config):
        (self.folder / "config.yaml").write_text(yaml.safe_dump({"name": "test", **config}))

    def command(self, *arguments):
        return [
            *[sys.executable, "-m", "snakemake", *arguments, "--cores", "2"],
            *["--snakefile", REPOSITORY / "Snakefile", "--configfile", "config.yaml"],
            *["--workflow-profile", REPOSITORY / "workflow" / "profiles" / "local"],
        ]

    def snakemake(self, *arguments, ok=True):
        done = subprocess.run(
            self.command(*arguments), cwd=self.folder, capture_output=True, text=True
        )
        assert (done.returncode == 0) == ok, done.stdout + done.stderr
        return done.stdout + done.stderr

    def score(self):
        """Run as far as the tables."""
        return self.snakemake("results/test/tables/summary.tsv")

    def table(self, name):
        return read_table(self.results / "tables" / name)

    def stamps(self):
        """When each data file and run record was written."""
        files = [*self.results.glob("data/**/*.*"), *self.results.glob("runs/**/*.json")]
        return {str(path.relative_to(self.results)): path.stat().st_mtime_ns for path in files}
