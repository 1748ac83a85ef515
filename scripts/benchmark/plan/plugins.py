"""Methods, simulators, metrics and loaders are one file each, shipped or the user's own."""

import os
import sys
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from benchmark.errors import BenchmarkError, unknown_name

SCRIPTS = Path(__file__).resolve().parents[2]
REPOSITORY = SCRIPTS.parent
LANGUAGES = {".py": "Python", ".r": "R"}


def local_path(text: str) -> Path:
    return Path(os.path.expandvars(text)).expanduser()


def shipped(kind: str) -> dict[str, Path]:
    """By name, the files in scripts/methods/, scripts/simulators/ and so on."""
    files = sorted((SCRIPTS / f"{kind}s").iterdir())
    suffixes = LANGUAGES if kind == "method" else [".py"]
    return {file.stem: file for file in files if file.suffix.lower() in suffixes}


def locate(kind: str, name_or_path: str) -> Path:
    path = local_path(name_or_path)
    if path.suffix.lower() not in LANGUAGES:
        if name_or_path not in (known := shipped(kind)):
            raise unknown_name(kind, name_or_path, known)
        return known[name_or_path]
    if not path.is_file():
        raise BenchmarkError(f"There is no {kind} file {name_or_path!r}.")
    return path


@cache
def load(path: Path, needs: str) -> ModuleType:
    """Import a Python file, which must define `needs`."""
    spec = spec_from_file_location(f"plugin_{path.stem}", path)
    if not spec or not spec.loader:
        raise BenchmarkError(f"{path} must be a Python file.")
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    if not hasattr(module, needs):
        raise BenchmarkError(f"{path} defines no function {needs}().")
    return module
