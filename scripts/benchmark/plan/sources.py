"""The files that a step's code is made of, found by following its imports.

Snakemake does not notice an edit to an imported module, so rules take their checksum as a param.
As inputs they would slow its scheduler, which looks at every input of every waiting job.
"""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from benchmark.plan.plugins import REPOSITORY, SCRIPTS

_ROOTS = {"benchmark": SCRIPTS, "ptde": REPOSITORY / "package" / "src"}


@cache
def checksum(*starts: str | Path) -> str:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources(*starts)))).hexdigest()[:16]


def sources(*starts: str | Path) -> tuple[Path, ...]:
    """`starts` are files, or names of modules such as `benchmark.data.cases`."""
    waiting = [file for start in starts for file in _files(start)]
    found = set()
    while waiting:
        if (file := waiting.pop()) not in found:
            found.add(file)
            waiting += _imported(file)
    return tuple(sorted(found))


def _files(start: str | Path) -> list[Path]:
    if isinstance(start, Path):
        return [start]
    if (top := start.partition(".")[0]) not in _ROOTS:
        return []
    place = _ROOTS[top].joinpath(*start.split("."))
    if start == "ptde":  # it loads its names on first use, so any of it may run
        return list(place.rglob("*.py"))
    return [file for file in (place.with_suffix(".py"), place / "__init__.py") if file.is_file()]


@cache
def _imported(file: Path) -> list[Path]:
    if file.suffix != ".py":
        return []
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError:  # the job that runs it will say so
        return []
    return [found for name in _names(tree) for found in _files(name)]


def _names(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
