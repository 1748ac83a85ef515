"""Refuse a job that cannot finish, before it starts."""

import psutil

from ptde.errors import InputError

MOST_CELLS = 100_000_000
MOST_GENES = 10_000_000


def check_size(shape: tuple[int, int], n_threads: int) -> None:
    n_cells, n_genes = shape
    for count, most, what in ((n_cells, MOST_CELLS, "cells"), (n_genes, MOST_GENES, "genes")):
        if count > most:
            raise InputError(f"The matrix has {count:,} {what}; the limit is {most:,}.")
    needed = n_cells * (250 + 60 * n_threads) + n_genes * (600 + 120 * n_threads)
    available = psutil.virtual_memory().available
    if needed > available:
        raise InputError(
            f"Testing {n_cells:,} cells x {n_genes:,} genes on {n_threads} threads needs about "
            f"{needed / 1e9:.1f} GB of memory beside the matrix, and {available / 1e9:.1f} GB is "
            "free. Lower `n_jobs`, or use fewer cells or a larger machine."
        )
