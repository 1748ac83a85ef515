"""What all genes share along pseudotime, and flat genes must not be blamed for.

table sums the counts by time, and programs finds genes that vary together. flat and leak fit,
across the genes, how composition and those programs move along time. fit runs them in turn.
"""

from ptde.stats.shared.fit import Shared, fit_shared

__all__ = ["Shared", "fit_shared"]
