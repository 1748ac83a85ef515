"""Pseudotime from the real Slingshot, which runs in one R process for as long as it is needed."""

import json
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from scipy import sparse

from benchmark.data.pseudotime import embed
from benchmark.plan.environment import Environment


@contextmanager
def session(r_python: str | None = None) -> Iterator[Callable[..., np.ndarray]]:
    """Yield a function that can stand where `pseudotime.infer` does."""
    r = Environment("R", r_python)
    command = r.command("benchmark.data.slingshot_worker")
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=r.environ(), stdin=pipe, stdout=pipe, text=True) as worker:

        def infer(counts: sparse.csr_matrix, *, seed: int) -> np.ndarray:
            assert worker.stdin and worker.stdout
            points = embed(counts, seed=seed)
            request = {"points": points.T.ravel().tolist(), "n_cells": len(points), "seed": seed}
            print(json.dumps(request), file=worker.stdin, flush=True)
            if not (reply := worker.stdout.readline()):
                raise RuntimeError("Slingshot failed; its message is above.")
            time = np.array(json.loads(reply))
            return (time - time.min()) / np.ptp(time)

        yield infer
