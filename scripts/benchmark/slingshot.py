"""Pseudotime from the real Slingshot, which runs in one R process for as long as it is needed."""

import json
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from benchmark.adapters import Environment
from benchmark.pseudotime import embed


@contextmanager
def session() -> Iterator[Callable[..., np.ndarray]]:
    """Yield a function that can stand where `pseudotime.infer` does."""
    r = Environment("R")
    command = r.command("benchmark.runner.slingshot_worker")
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=r.environ(), stdin=pipe, stdout=pipe, text=True) as worker:

        def infer(counts: Any, *, seed: int) -> np.ndarray:
            assert worker.stdin and worker.stdout
            points = embed(counts, seed=seed)
            request = {"points": points.T.ravel().tolist(), "n_cells": len(points), "seed": seed}
            print(json.dumps(request), file=worker.stdin, flush=True)
            if not (reply := worker.stdout.readline()):
                raise RuntimeError("Slingshot failed; its message is above.")
            time = np.array(json.loads(reply))
            return (time - time.min()) / np.ptp(time)

        yield infer
