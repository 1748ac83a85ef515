"""Measure, in a subsample of cells x genes, what a count of one was scaled to.

However counts were scaled by cell, a cell's linear values stay whole multiples of what a count of
one became: they lie on a lattice. Every measure is a median or a share, and so resists outliers.
"""

import numpy as np

from ptde._compiled.jit import Floats

DEEPEST_CELL = 32  # times the median cell; a value that implies a deeper one is an outlier
_SPARSE = 0.3  # a gene detected in a smaller share of cells has mostly single molecules
_FEWEST_MULTIPLES = 30  # fewer could lie near whole numbers by chance
_LARGEST_MULTIPLE = 5.5  # beyond it, logs that were saved with two decimals drift off the lattice
_TOLERANCE = 0.15  # of a count; 30% of arbitrary numbers are as close to a whole one
_ON_LATTICE = 0.97  # share of multiples; the others are in cells that hold no count of one
_ALIKE = 1.3  # the ratio within which two values may both be one molecule
_FEWEST_ENTRIES = 8  # in the median cell; with fewer, many cells hold no count of one


def linear(values: Floats, log_factor: float) -> Floats:
    if not log_factor:
        return values
    result = np.multiply(values, log_factor, order="C")
    entries = np.flatnonzero(result != 0)
    result.put(entries, np.expm1(result.take(entries)))
    return result


def sorted_non_zeros(values: Floats) -> Floats:
    """Each cell's values in order, without most zeros. It serves measures that ignore genes."""
    return np.sort(values, axis=1)[:, -max((values > 0).sum(axis=1).max(), 1) :]


def spread(values: Floats) -> float:
    """A robust standard deviation, relative to the median."""
    middle = np.median(values)
    return float(1.4826 * np.median(np.abs(values - middle)) / middle)


def top(values: Floats) -> float:
    """The largest value, ignoring outliers."""
    return float(np.quantile(values.max(axis=1), 0.9, method="lower"))


def is_whole(values: Floats) -> bool:
    """Allowing for outliers, and for the error of logs that were saved with two decimals."""
    entries = values[values > 0]
    entries = entries[entries <= max(_LARGEST_MULTIPLE, np.quantile(entries, 0.25, method="lower"))]
    return bool((np.abs(entries - np.maximum(np.rint(entries), 1)) < 0.04).mean() >= 0.99)


def smallest(values: Floats) -> Floats:
    """Each cell's smallest value, ignoring outliers."""
    least = np.where(values > 0, values, np.inf).min(axis=1)
    return np.where(values > np.median(least) / DEEPEST_CELL, values, np.inf).min(axis=1)


def misfit(values: Floats) -> float:
    """How far values lie from whole multiples of their cell's smallest; inf if off that lattice."""
    ratios = values / smallest(values)[:, None]
    multiples = ratios[(ratios > 1.001) & (ratios < _LARGEST_MULTIPLE)]
    errors = np.abs(multiples - np.rint(multiples))
    fits = (errors < _TOLERANCE) & (multiples > 1.5)
    is_enough = len(fits) >= _FEWEST_MULTIPLES and np.median((values > 0).sum(1)) >= _FEWEST_ENTRIES
    # Coarse rounding makes a lattice too, but only counts put the most values at twice the least.
    is_lattice = is_enough and fits.mean() >= _ON_LATTICE and (multiples < 2.5).mean() > 0.2
    return float(errors.mean()) if is_lattice else np.inf


def single_molecules(values: Floats) -> Floats:
    """Each cell's median value in sparse genes, or in all if it has none there; else inf."""
    is_sparse = (values > 0).mean(axis=0) < _SPARSE
    is_used = (values > 0) & (is_sparse | ~values[:, is_sparse].any(axis=1, keepdims=True))
    ordered = np.sort(np.where(is_used, values, np.inf), axis=1)
    return ordered[np.arange(len(values)), np.maximum(is_used.sum(axis=1) - 1, 0) // 2]


def molecule(values: Floats) -> float:
    """About what a single molecule is worth in the median cell."""
    ones = single_molecules(values)
    return float(np.median(ones[np.isfinite(ones)])) if np.isfinite(ones).any() else 1.0


def is_amplified(values: Floats) -> bool:
    """Whether a cell's values differ widely even in the third of genes that are detected least.

    Those are mostly single molecules, which only amplification makes unequal.
    """
    rare = values[:, : -(-values.shape[1] // 3)]
    ratios = (rare / single_molecules(rare)[:, None])[rare > 0]
    return bool(2 * np.count_nonzero(np.abs(np.log(ratios)) > np.log(_ALIKE)) > len(ratios))


def closeness(values: Floats) -> float:
    """From 0 to 1, how tightly values gather at two, three and four times a single molecule's."""
    ratios = values / single_molecules(values)[:, None]
    multiples = ratios[(ratios > 1.5) & (ratios < 4.5)]
    is_enough = len(multiples) >= _FEWEST_MULTIPLES
    return float(np.cos(2 * np.pi * multiples).mean()) if is_enough else 0.0


def are_molecules(counts: Floats) -> bool:
    """Whether sparse genes hold mostly ones. Amplification turns a molecule into many reads."""
    detected = np.count_nonzero(counts, axis=0)
    is_sparse = (detected > 0) & (detected < _SPARSE * len(counts))
    if not is_sparse.any():
        return bool(detected.mean() > 0.9 * len(counts) or (counts == 1).any())
    ones = (counts == 1).sum(axis=0)
    return bool(np.median(ones[is_sparse] / detected[is_sparse]) >= 0.5)
