"""Group curves by their shape, in the same way on every run and for any order of the genes."""

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from ptde._compiled.jit import Floats

Labels = NDArray[np.intp]
_MOST_GROUPS = 12  # when the number is chosen here
_MOST_SPLIT = 8  # into which a continuum of shapes is cut, as more are hard to take in
_MOST_ALIKE = 0.85  # the correlation above which two groups' mean curves tell one story
_SMALLEST_SHARE = 0.01  # of the curves, in a group that is split off for being distinct
_TREE_CURVES = 1500  # Ward's tree costs their square


def group_curves(curves: Floats, count: int | None) -> tuple[Labels, Floats]:
    """Each row's group, numbered from 0 by when it is high, and its correlation with the group.

    This is k-means on the standardised curves, started from Ward's tree. Without `count`, it starts
    from the number of groups with the best silhouette, and takes more while all are distinct. Real
    trends vary smoothly from gene to gene, so the silhouette alone would stop at "up" and "down".
    """
    from scipy.cluster.hierarchy import fcluster, ward  # slow to import

    order = np.lexsort(curves.T)
    shapes = _unit_length(curves[order] - curves[order].mean(axis=1, keepdims=True))
    by_timing = np.argsort(timing(shapes), kind="stable")
    some = shapes[by_timing[:: -(-len(shapes) // _TREE_CURVES)]]
    labels = np.zeros(len(shapes), np.intp)
    if len(some) > 1:
        tree = ward(some)
        counts = [count] if count else range(2, min(_MOST_GROUPS, len(some) // 3) + 1)
        starts = [_centres(some, fcluster(tree, k, "maxclust")) for k in counts]
        options = _k_means(shapes, starts)
        labels = options[0] if count else _choose(shapes, options)
    centres = _centres(shapes, labels)
    correlation = np.einsum("gt,gt->g", shapes, centres[labels])
    back = order.argsort()
    return timing(centres).argsort(kind="stable").argsort()[labels][back], correlation[back]


def timing(curves: Floats) -> Floats:
    """The centre of the part of each curve that is above its mean, in bins."""
    high = np.maximum(curves - curves.mean(axis=1, keepdims=True), 0.0)
    return (high * np.arange(curves.shape[1])).sum(axis=1) / np.maximum(high.sum(axis=1), 1e-300)


def _unit_length(rows: Floats) -> Floats:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)


def _centres(shapes: Floats, labels: Labels) -> Floats:
    return _unit_length(np.equal.outer(np.flatnonzero(np.bincount(labels)), labels) @ shapes)


def _k_means(shapes: Floats, starts: list[Floats]) -> list[Labels]:
    """A grouping from each set of starting centres."""
    from sklearn.cluster import KMeans  # slow to import

    with threadpool_limits(1, "openmp"):  # threads would ignore `n_jobs`, and change the rounding
        fits = [KMeans(len(centres), init=centres, tol=0).fit(shapes) for centres in starts]
    return [np.unique(fit.labels_, return_inverse=True)[1] for fit in fits]


def _choose(shapes: Floats, options: list[Labels]) -> Labels:
    """Among groupings into 2, 3 and so on."""
    options = [labels for labels in options if labels.any()]
    if not options:
        return np.zeros(len(shapes), np.intp)
    best = int(np.argmax([_silhouette(shapes, labels) for labels in options]))
    distinct = [
        labels for labels in options[best : _MOST_SPLIT - 1] if _are_distinct(shapes, labels)
    ]
    return distinct[-1] if distinct else options[best]


def _silhouette(shapes: Floats, labels: Labels) -> float:
    """In its simplified form, with distances to the groups' centres."""
    likeness = np.sort(shapes @ _centres(shapes, labels).T, axis=1)
    own, other = np.sqrt(np.maximum(1 - likeness[:, :-3:-1], 1e-12)).T
    return float(np.mean(1 - own / other))


def _are_distinct(shapes: Floats, labels: Labels) -> bool:
    centres = _centres(shapes, labels)
    is_large = np.bincount(labels).min() >= max(3, _SMALLEST_SHARE * len(labels))
    return bool(is_large and np.triu(centres @ centres.T, 1).max() < _MOST_ALIKE)
