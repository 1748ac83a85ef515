"""Keep NumPy's linear algebra on the calling thread."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)  # finding the libraries takes milliseconds


def one_blas_thread() -> AbstractContextManager[object]:
    """BLAS's own threads would ignore `n_jobs`, spin beside ours, and change the rounding."""
    return _controller().limit(limits=1, user_api="blas")
