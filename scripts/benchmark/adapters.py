"""Find a method's adapter, read its header, and ask its environment what is installed."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import yaml

from benchmark.config import REPOSITORY
from ptde.errors import InputError, unknown_name

SCRIPTS = REPOSITORY / "scripts"
_LANGUAGES = {".py": "Python", ".r": "R"}
_SUBSETS = ("exact", "approximate", "never")


@dataclass(frozen=True)
class Adapter:
    """One file. The fields after `path` come from its `#|` lines; see docs/adding-methods.md."""

    path: Path
    requires: list[str] = field(default_factory=list)
    install: str = ""
    params: dict[str, Any] | None = None
    subset: str = "never"
    subsamples: int = 0
    seconds_per_million: float = 100
    bytes_per_value: float = 40

    @property
    def language(self) -> str:
        return _LANGUAGES[self.path.suffix.lower()]


def find(name_or_path: str) -> Adapter:
    """The adapter in that file, or the one of that name in scripts/methods/."""
    path = local_path(name_or_path)
    if path.suffix.lower() not in _LANGUAGES:
        shipped = {
            file.stem: file
            for file in sorted((SCRIPTS / "methods").iterdir())
            if file.suffix.lower() in _LANGUAGES
        }
        if name_or_path not in shipped:
            raise unknown_name("method", name_or_path, shipped)
        path = shipped[name_or_path]
    if not path.is_file():
        raise InputError(f"There is no adapter file {name_or_path!r}.")
    return Adapter(path, **_header(path))


def local_path(text: str) -> Path:
    return Path(os.path.expandvars(text)).expanduser()


def _header(path: Path) -> dict[str, Any]:
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    try:
        header = (
            yaml.safe_load("\n".join(line[2:] for line in lines if line.startswith("#|"))) or {}
        )
    except yaml.YAMLError as error:
        raise InputError(f"The #| lines of {path.name} are not valid YAML: {error}") from error
    known = [item.name for item in fields(Adapter)][1:]
    for key in header:
        if key not in known:
            raise InputError(f"In the #| lines of {path.name}: {unknown_name('key', key, known)}")
    if header.get("subset", "never") not in _SUBSETS:
        raise InputError(f"In {path.name}, subset must be one of {', '.join(_SUBSETS)}.")
    if not isinstance(header.get("requires", []), list):
        raise InputError(f"In {path.name}, requires must be a list, such as [mgcv].")
    return header


@dataclass(frozen=True)
class Environment:
    """The interpreter that runs an adapter. For R, that is a Python that has rpy2."""

    language: str
    python: str | None = None  # None is the workflow's own
    variables: Mapping[str, str] = field(default_factory=dict)

    def command(self, module: str, *arguments: str | Path) -> list[str]:
        return [self._interpreter(), "-m", module, *map(str, arguments)]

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

    def versions(self, packages: Sequence[str]) -> dict[str, str | None]:
        """The versions of the language and of `packages`; None for what is not installed."""
        if not shutil.which(self._interpreter()):
            return dict.fromkeys([self.language, *packages])
        command = self.command("benchmark.runner.versions", self.language, *packages)
        done = subprocess.run(command, env=self.environ(), capture_output=True, text=True)
        # Calling a broken environment "not installed" would overwrite finished runs.
        if done.returncode:
            raise InputError(f"Cannot start {self.language} with {command[0]}:\n{done.stderr}")
        return json.loads(done.stdout.splitlines()[-1])

    def _interpreter(self) -> str:
        if self.python:
            return str(local_path(self.python))
        if self.language == "R":
            return os.environ.get("PTDE_R_PYTHON") or str(Path(sys.prefix, "bin", "r-python"))
        return sys.executable
