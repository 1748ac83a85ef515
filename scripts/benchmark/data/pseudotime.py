"""Pseudotime in Slingshot's manner, for one lineage: PCA, then a principal curve."""

from collections.abc import Callable

import numpy as np
from scipy import optimize, sparse
from scipy.sparse.linalg import LinearOperator, svds

SUBSAMPLE_SHARE = 0.8
_COMPONENTS = 5
_CURVE_POINTS = 100
_DEGREES_OF_FREEDOM = 5  # of each coordinate's smoother, as in R's princurve
_MAX_ROUNDS = 15
_BLOCK_CELLS = 2000


def infer(counts: sparse.csr_matrix, *, seed: int) -> np.ndarray:
    """Each cell's position in [0, 1] along the curve. Which end is the start is arbitrary."""
    return principal_curve(embed(counts, seed=seed))


def embed(counts: sparse.csr_matrix, *, seed: int) -> np.ndarray:
    """Principal components of log(1 + counts), with every cell brought to the median total."""
    totals = np.maximum(np.asarray(counts.sum(axis=1)).ravel(), 1)
    counts = sparse.csr_matrix(counts)  # smoothed ones are dense
    logged = (sparse.diags(np.median(totals) / totals, dtype=np.float32) @ counts).log1p()
    centre = np.asarray(logged.mean(axis=0)).ravel()
    centred = LinearOperator(
        logged.shape,
        matvec=lambda v: logged @ v.ravel() - centre @ v.ravel(),
        rmatvec=lambda u: u.ravel() @ logged - centre * u.sum(),
        dtype=logged.dtype,
    )
    start = np.random.default_rng(seed).normal(size=min(logged.shape))
    left, sizes, _ = svds(centred, min(_COMPONENTS, len(start) - 1), tol=1e-3, v0=start)
    return (left * sizes)[:, np.argsort(-sizes)].astype(float)


def subsamples(
    counts: sparse.csr_matrix,
    pseudotime: np.ndarray,
    *,
    n: int,
    seed: int,
    infer: Callable[..., np.ndarray] = infer,
) -> np.ndarray:
    """`n` x cells pseudotimes, each inferred anew from 80% of the cells and NaN for the rest.

    Each lies in [0, 1] and runs in the same direction as `pseudotime`.
    """
    counts, pseudotime = sparse.csr_matrix(counts), np.asarray(pseudotime)
    rng = np.random.default_rng(seed)
    n_cells = len(pseudotime)
    times = np.full((n, n_cells), np.nan)
    for row in times:
        cells = np.sort(rng.permutation(n_cells)[: round(SUBSAMPLE_SHARE * n_cells)])
        time = infer(counts[cells], seed=int(rng.integers(2**31)))
        row[cells] = orient(time, pseudotime[cells])
    return times


def orient(time: np.ndarray, like: np.ndarray) -> np.ndarray:
    """`time` scaled to [0, 1], and reversed if it runs against `like`."""
    time = (time - time.min()) / np.ptp(time)
    return time if np.corrcoef(time, like)[0, 1] >= 0 else 1 - time


def principal_curve(points: np.ndarray) -> np.ndarray:
    """Hastie and Stuetzle's iteration, from the first axis: smooth, project, repeat."""
    first_axis = np.outer([0, 1], np.eye(points.shape[1])[0])
    time, error = _project(points, first_axis)
    for _ in range(_MAX_ROUNDS):
        previous = error
        time, error = _project(points, _smooth(points, time))
        if abs(previous - error) < 1e-3 * previous:
            break
    return time


def _smooth(points: np.ndarray, time: np.ndarray) -> np.ndarray:
    """A smoothing spline of each coordinate, on an even grid of times that the cells round to."""
    node = np.rint(time * (_CURVE_POINTS - 1)).astype(int)
    weight = np.diag(np.bincount(node, minlength=_CURVE_POINTS) / len(node))
    sums = np.column_stack([np.bincount(node, axis, _CURVE_POINTS) for axis in points.T])
    bends = np.diff(np.eye(_CURVE_POINTS), n=2, axis=0)
    roughness = bends.T @ bends

    def spare_freedom(log_penalty: float) -> float:
        system = weight + np.exp(log_penalty) * roughness
        return np.trace(np.linalg.solve(system, weight)) - _DEGREES_OF_FREEDOM

    penalty = np.exp(optimize.brentq(spare_freedom, -15, 15, xtol=0.01))
    return np.linalg.solve(weight + penalty * roughness, sums / len(node))


def _project(points: np.ndarray, curve: np.ndarray) -> tuple[np.ndarray, float]:
    """Arc length to each point's nearest place on a polyline, in [0, 1], and the squared error.

    The end segments run on for ever, so that cells do not pile up in ties at the tips.
    """
    starts, steps = curve[:-1], np.diff(curve, axis=0)
    lengths = np.linalg.norm(steps, axis=1)
    directions = steps / lengths[:, None]
    lowest, highest = np.r_[-np.inf, np.zeros(len(steps) - 1)], np.r_[lengths[:-1], np.inf]
    offsets = np.cumsum(lengths) - lengths
    arc = np.empty(len(points))
    error = float((points**2).sum())
    for first in range(0, len(points), _BLOCK_CELLS):
        block = points[first : first + _BLOCK_CELLS]
        along = block @ directions.T - (starts * directions).sum(axis=1)
        inside = np.clip(along, lowest, highest)
        distance = (starts**2).sum(axis=1) - 2 * block @ starts.T + inside * (inside - 2 * along)
        nearest = np.arange(len(block)), distance.argmin(axis=1)
        arc[first : first + _BLOCK_CELLS] = offsets[nearest[1]] + inside[nearest]
        error += distance[nearest].sum()
    return (arc - arc.min()) / np.ptp(arc), error
