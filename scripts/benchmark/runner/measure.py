"""Inside a worker: warm a method up, then put the clock around its own calls and nothing else."""

import json
import resource
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Protocol

from benchmark.stopwatch import stopwatch

WARM_UP_CELLS = 300
WARM_UP_GENES = 4
Order = dict[str, Any]  # what shard.py writes for a worker, whose environment may lack our types


class Method(Protocol):
    """An adapter with its data. Only `prepare` and `run` call the adapter."""

    def load(self, max_cells: int | None) -> None: ...
    def prepare(self) -> None: ...
    def select(self, n_genes: int) -> None: ...
    def run(self) -> None: ...
    def answer(self) -> dict[str, list[Any]]: ...


def work(open_method: Callable[[Order, Path], Method], folder: Path) -> None:
    """A worker's whole life: read task.json in `folder`, and write outcome.json there."""
    task = json.loads((folder / "task.json").read_text(encoding="utf-8"))
    try:
        outcome = _measure(open_method(task, folder), task)
    except Exception as error:
        traceback.print_exc()
        exhausted = isinstance(error, MemoryError) or "cannot allocate" in str(error)
        message = f"{type(error).__name__}: {error}".strip()
        outcome = {"status": "out_of_memory" if exhausted else "error", "message": message}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    outcome["peak_mb"] = peak / (2**20 if sys.platform == "darwin" else 2**10)
    (folder / "outcome.json").write_text(json.dumps(outcome), encoding="utf-8")


def _measure(method: Method, task: Order) -> dict[str, Any]:
    n_genes = len(task["genes"])
    with _optional("warm-up"):
        method.load(WARM_UP_CELLS)
        method.prepare()
        method.select(n_genes if task["subset"] == "never" else min(n_genes, WARM_UP_GENES))
        method.run()
    # So few cells may not reach all of a method's compiled code. If not, this run warms it up.
    events = sys.modules.get("numba.core.event")
    with events.install_recorder("numba:compile") if events else nullcontext() as compilations:
        outcome = _time(method, task)
    return _time(method, task) if compilations and compilations.buffer else outcome


def _time(method: Method, task: Order) -> dict[str, Any]:
    method.load(None)
    with stopwatch() as prepare:
        method.prepare()
    # A first, smaller call tells a call's fixed cost from the cost of one more gene.
    probe = {"genes": 0.0, "cpu": 0.0, "wall": 0.0}
    if task["probe_genes"]:
        with _optional("probe"):
            method.select(task["probe_genes"])
            with stopwatch() as cost:
                method.run()
            probe = cost | {"genes": task["probe_genes"]}
    method.select(len(task["genes"]))
    with stopwatch() as run:
        method.run()
    costs = {"prepare": prepare, "probe": probe, "run": run}
    return {"status": "ok", "costs": costs, "answer": method.answer()}


@contextmanager
def _optional(stage: str) -> Iterator[None]:
    """A method may refuse so little data and still work on the whole."""
    try:
        yield
    except Exception as error:
        print(f"Going on without the {stage}: {error}", file=sys.stderr, flush=True)
