"""The interpreter that runs an adapter, and what is installed there."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmark.errors import BenchmarkError
from benchmark.plan.plugins import SCRIPTS, local_path

Versions = dict[str, str | None]  # None for what is not installed
CONDA_PYTHON = "$CONDA_PREFIX/bin/python"  # of the environment that Snakemake activates for a job


@dataclass(frozen=True)
class Environment:
    """For R, the interpreter is a Python that has rpy2."""

    language: str
    python: str | None = None  # None is the workflow's own
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def interpreter(self) -> str:
        if self.python:
            return str(local_path(self.python))
        if self.language == "R":
            return os.environ.get("PTDE_R_PYTHON") or str(Path(sys.prefix, "bin", "r-python"))
        return sys.executable

    def command(self, module: str, *arguments: str | Path) -> list[str]:
        return [self.interpreter, "-m", module, *map(str, arguments)]

    def environ(self, threads: int = 1) -> dict[str, str]:
        pools = ("OMP", "OPENBLAS", "MKL", "NUMBA", "BLIS", "NUMEXPR")
        environ = {
            **os.environ,
            **{f"{pool}_NUM_THREADS": str(threads) for pool in pools},
            "VECLIB_MAXIMUM_THREADS": str(threads),
            **{name: os.path.expandvars(value) for name, value in self.variables.items()},
        }
        paths = filter(None, [str(SCRIPTS), environ.get("PYTHONPATH")])
        return environ | {"PYTHONPATH": os.pathsep.join(paths)}

    def versions(self, packages: Sequence[str]) -> Versions:
        """Of the language and of `packages`."""
        if not shutil.which(self.interpreter):
            return dict.fromkeys([self.language, *packages])
        command = self.command("benchmark.plan.versions", self.language, *packages)
        done = subprocess.run(command, env=self.environ(), capture_output=True, text=True)
        # Calling a broken environment "not installed" would overwrite finished runs.
        if done.returncode:
            raise BenchmarkError(f"Cannot start {self.language} with {command[0]}:\n{done.stderr}")
        return json.loads(done.stdout.splitlines()[-1])
