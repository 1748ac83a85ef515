"""Refuse damaged sparse storage. Neither the kernels nor SciPy's conversions check an index."""

from typing import Any

import numpy as np

from ptde.errors import InputError


def corrupt(fault: str) -> InputError:
    return InputError(f"The sparse matrix is corrupt: {fault}. Read or build it again.")


def check_offsets(offsets: np.ndarray, n_lines: int, indices: Any, values: Any) -> None:
    """Of a compressed matrix, whose indices and values may be on disk."""
    if offsets.dtype.kind not in "iu" or indices.dtype.kind not in "iu":
        raise corrupt("its indices are not whole numbers")
    if offsets.shape != (n_lines + 1,) or len(indices.shape) != 1 or indices.shape != values.shape:
        raise corrupt("its arrays do not fit its shape, or each other")
    if offsets[0] != 0 or offsets[-1] > indices.shape[0] or (offsets[1:] < offsets[:-1]).any():
        raise corrupt("its `indptr` does not rise from 0 to the number of entries")


def check_structure(matrix: Any, indices: bool = True) -> None:
    """Of a SciPy matrix. Checking its `indices` as well takes a pass over them."""
    if matrix.format in ("csr", "csc"):
        n_lines, length = matrix.shape[:: 1 if matrix.format == "csr" else -1]
        check_offsets(matrix.indptr, n_lines, matrix.indices, matrix.data)
        if indices:
            _check_range(matrix.indices[: matrix.indptr[-1]], length)
    elif matrix.format == "bsr":
        n_lines, length = np.floor_divide(matrix.shape, matrix.blocksize)
        check_offsets(matrix.indptr, n_lines, matrix.indices, matrix.data[:, 0, 0])
        _check_range(matrix.indices, length)
    elif matrix.format == "coo":
        for positions, length in zip(matrix.coords, matrix.shape, strict=True):
            if positions.shape != matrix.data.shape or positions.dtype.kind not in "iu":
                raise corrupt("its arrays do not fit each other")
            _check_range(positions, length)


def _check_range(indices: np.ndarray, length: int) -> None:
    if len(indices) and not 0 <= indices.min() <= indices.max() < length:
        raise corrupt("it has indices outside its shape")
