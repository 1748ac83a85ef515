"""The counts of sets of four cells that make up t*. docs/method.md defines them."""

from ptde._compiled.jit import Floats, inner, routine


@inner
def pairs(count: float) -> float:
    return 0.5 * count * (count - 1.0)


@inner
def to_tau_star(concordance: float, n: float) -> float:
    """From Nc - Ns / 3 to t*."""
    return 24.0 * concordance / (n * (n - 1.0) * (n - 2.0) * (n - 3.0))


@routine
def separable_sets(lower: Floats) -> float:
    """The number of sets of four cells whose middle two values differ."""
    n, total = lower[-1], 0.0
    for v in range(len(lower) - 1):
        total += (pairs(lower[v + 1]) - pairs(lower[v])) * pairs(n - lower[v + 1])
    return total
