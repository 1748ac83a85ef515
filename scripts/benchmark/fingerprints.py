"""The keys of kept answers: a checksum of all that a method, or an inference of time, is given."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchmark.plan.sources import sources
from benchmark.plan.tasks import Inference, Task
from benchmark.storage import read_json, read_table

_HERE = Path(__file__).resolve().parent
_INFERRING = ("pseudotime.py", "slingshot.py", "slingshot_worker.py")
_BRIDGES = {"Python": ["python_worker.py"], "R": ["r_input.py", "r_worker.py", "bridge.R"]}


def of_run(task: Task, order: dict[str, Any]) -> str:
    """`order` is what the worker is told: the genes, parameters, seed, threads and so on."""
    return _checksum(
        order,
        task.environment.variables,
        _code([task.adapter, *bridge(task.environment.language)]),
        _counts(task.case),
        read_table(task.case / "pseudotime.tsv")["pseudotime"].tolist(),
        _recipe(task.inference) if task.subsamples else None,
    )


def of_pseudotime(case: Path, inference: Inference) -> str:
    return _checksum(_counts(case), _recipe(inference))


def bridge(language: str) -> list[Path]:
    """The runner's files that prepare a method's input, size factors included, and call it."""
    runner = _HERE / "runner"
    used = sources(*(runner / name for name in _BRIDGES[language]))
    return [file for file in used if file.parent == runner and file.stem != "__init__"]


def _counts(case: Path) -> list[Any]:
    """The checksum in case.json covers the matrix, and the cells' names and columns."""
    return [
        read_json(case / "case.json")["checksum"],
        read_table(case / "genes.tsv")["gene"].tolist(),
    ]


def _recipe(inference: Inference) -> list[Any]:
    files = [_HERE / "data" / name for name in _INFERRING]
    smoother = sources("ptde") if inference.smooth else ()
    return [inference.source, inference.smooth, inference.seed, _code([*files, *smoother])]


def _code(files: Iterable[Path]) -> list[str]:
    """Without blank lines and comment lines, so that mending a comment costs no hours of runs."""
    lines = (line for file in files for line in file.read_text(encoding="utf-8-sig").splitlines())
    return [line for line in lines if line.strip() and not line.lstrip().startswith("#")]


def _checksum(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
