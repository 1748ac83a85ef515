"""Feed seeded odd and damaged matrices to the test. test_storage.py runs this with bounds checks.

NUMBA_BOUNDSCHECK=1 python odd_matrices.py FIRST_SEED N_SEEDS
"""

import logging
import sys

import numpy as np
from scipy import sparse

import ptde

ODD_VALUES = [0.0, -0.0, 1e-310, 1e-30, 1e-8, -1e-8, 0.5, -1, 2**20, 2**24, 2**31, 1e30, 1e300]
ODD_INDICES = [-1, -(2**30), 2**30, 2**31 - 1, 2**32 + 1, 0, 10**4]
VALUE_TYPES = ["f4", "f4", "f4", "f8", "f8", "f2", ">f4", "i1", "u2", "i8", "u8", "?"]
INDEX_TYPES = ["i4", "i4", "i4", "i8", "i2", "u2", "u4", "u8", ">i4"]


def odd_values(rng):
    shape = rng.choice([10, 60, 200]), rng.choice([1, 3, 70, 130])
    x = rng.poisson(rng.lognormal(rng.choice([-4, 0, 4]), 1, shape[1]), shape).astype(float)
    if rng.random() < 0.5:
        x *= rng.lognormal(0, 0.5, (shape[0], 1) if rng.random() < 0.6 else shape)
    x = rng.choice([np.asarray, np.asarray, np.log1p])(x) * rng.choice([1, 1, 1, 1e-40, 1e9])
    for _ in range(rng.integers(3)):
        cell, gene = rng.integers(shape)
        where = [(cell, gene), cell, (..., gene)][rng.integers(3)]
        x[where] = rng.choice(ODD_VALUES)
    return x.astype(rng.choice(VALUE_TYPES))


def stored(x, rng):
    """In any layout, and whether it is damaged, as SciPy judges it."""
    if rng.random() < 0.25:
        return np.asarray(x, order=rng.choice(["C", "F"])), False
    matrix = rng.choice([sparse.csr_matrix, sparse.csc_matrix])(x.astype(float))
    matrix.data = matrix.data.astype(x.dtype)
    arrays = {name: getattr(matrix, name).astype(np.int64) for name in ("indices", "indptr")}
    if rng.random() < 0.4:
        name = rng.choice(list(arrays))
        if rng.random() < 0.2:
            arrays[name] = arrays[name][:-1]
        elif len(arrays[name]):
            arrays[name][rng.integers(len(arrays[name]))] = rng.choice(ODD_INDICES)
    kind = rng.choice(INDEX_TYPES)
    matrix.indices, matrix.indptr = (array.astype(kind) for array in arrays.values())
    indices, offsets = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    try:
        judge = type(matrix)((np.ones(matrix.data.shape), indices, offsets), shape=x.shape)
        judge.check_format()
    except ValueError:
        return matrix, True
    return matrix, bool(offsets[-1] < 0 or (np.diff(offsets) < 0).any())


def check(seed):
    rng = np.random.default_rng(seed)
    with np.errstate(all="ignore"):
        data, is_damaged = stored(odd_values(rng), rng)
    time = rng.random(data.shape[0])
    values = rng.choice(["auto", "auto", "auto", "counts", "linear", "log1p", "log10"])
    for depth in ("auto", None):
        try:
            result = ptde.association_test(data, time, depth=depth, values=values, n_jobs=1)
        except ptde.InputError as error:
            assert ("corrupt" in str(error)) == is_damaged, error
            continue
        assert not is_damaged
        assert (result.pvalue.between(0, 1) == (result.status == "ok")).all()


if __name__ == "__main__":
    logging.disable()
    first, count = map(int, sys.argv[1:])
    for seed in range(first, first + count):
        print("seed", seed, flush=True)
        check(seed)
