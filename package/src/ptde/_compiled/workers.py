"""Share a list of tasks among threads. Kernels release the GIL, so threads suffice."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass
from numbers import Integral
from typing import TypeVar

from ptde.errors import InputError, argument

Task = TypeVar("Task")
State = TypeVar("State")
Result = TypeVar("Result")


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every core that this process may use."""
    if n_jobs is None or n_jobs == -1:
        return _usable_cores()
    if not isinstance(n_jobs, Integral) or n_jobs < 1:
        raise InputError(
            argument("n_jobs"), f" must be a positive whole number, or -1 for all, not {n_jobs!r}."
        )
    return int(n_jobs)


def _usable_cores() -> int:
    from joblib import cpu_count  # slow to import, and not needed when n_jobs is given

    # joblib sees affinity and container quotas, but a cluster need not enforce its grant by either.
    granted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE")
    return min(cpu_count(), int(granted)) if granted else cpu_count()


@dataclass(frozen=True)
class Workers:
    count: int = 1
    progress: bool = False

    def call(self, label: str, calls: Sequence[Callable[[], Result]]) -> list[Result]:
        """The results of independent calls, in their order."""
        results: dict[int, Result] = {}
        self.run(label, range(len(calls)), tuple, lambda i, _: results.update({i: calls[i]()}))
        return [results[i] for i in range(len(calls))]

    def run(
        self,
        label: str,
        tasks: Sequence[Task],
        new_state: Callable[[], State],
        work: Callable[[Task, State], object],
    ) -> list[State]:
        """Call `work(task, state)` on every task. Each thread has one state; all are returned."""
        queue, stop = iter(list(tasks)), threading.Event()
        bar = None
        if self.progress:
            from tqdm.auto import tqdm

            bar = tqdm(total=len(tasks), desc=label, leave=False, delay=1.0, unit="block")

        def drain() -> State:
            state = new_state()
            for task in queue:
                if stop.is_set():
                    break
                work(task, state)
                if bar is not None:
                    bar.update()
            return state

        n_threads = min(self.count, len(tasks))
        pool = ThreadPoolExecutor(max(n_threads, 1))
        try:
            if n_threads <= 1:
                return [drain()]
            # With the caller's context, so that notices reach its result.
            futures = [pool.submit(copy_context().run, drain) for _ in range(n_threads)]
            done, _ = wait(futures, return_when=FIRST_EXCEPTION)
            return [future.result() for future in done]
        finally:
            stop.set()  # after an error or Ctrl-C, each thread ends with its current short task
            pool.shutdown()
            if bar is not None:
                bar.close()
