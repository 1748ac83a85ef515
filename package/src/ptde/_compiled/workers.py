"""Share a list of tasks among threads. Kernels release the GIL, so threads suffice."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from numbers import Integral
from typing import TypeVar

from ptde.errors import InputError

Task = TypeVar("Task")
State = TypeVar("State")
Result = TypeVar("Result")


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every core that this process may use."""
    if n_jobs is None or n_jobs == -1:
        return (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )
    if not isinstance(n_jobs, Integral) or n_jobs < 1:
        raise InputError(f"`n_jobs` must be a positive whole number, -1 or None, not {n_jobs!r}.")
    return int(n_jobs)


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
            futures = [pool.submit(drain) for _ in range(n_threads)]
            done, _ = wait(futures, return_when=FIRST_EXCEPTION)
            return [future.result() for future in done]
        finally:
            stop.set()  # after an error or Ctrl-C, each thread ends with its current short task
            pool.shutdown()
            if bar is not None:
                bar.close()
