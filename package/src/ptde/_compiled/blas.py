"""Keep NumPy's linear algebra on the calling thread."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)  # finding the libraries takes milliseconds


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's own threads would ignore `n_jobs`, spin beside ours, and change the rounding.

    Some libraries have one limit for the whole process, and others have one for each thread.
    """
    with _process_limit, _limit():
        yield


def _limit() -> AbstractContextManager[object]:
    return _controller().limit(limits=1, user_api="blas")


class _ProcessLimit:
    """Lasts from the start of the first of several overlapping calls to the end of the last.

    The thread that sets a limit must be the one to lift it, so a thread of its own does both.
    """

    def __init__(self) -> None:
        self._lock, self._n_calls, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if self._n_calls == 0:
                keeper, limit = self._undo.enter_context(ThreadPoolExecutor(1)), ExitStack()
                self._undo.callback(keeper.submit, limit.close)
                keeper.submit(lambda: limit.enter_context(_limit())).result()
            self._n_calls += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._n_calls -= 1
            if self._n_calls == 0:
                self._undo.close()


_process_limit = _ProcessLimit()
