"""What all genes share along pseudotime, and flat genes must not be blamed for.

table sums the counts by time; programs finds genes that vary together; courses fits, across the
genes, how composition and those programs move along time.
"""

from ptde.stats.shared.courses import Shared, fit_shared

__all__ = ["Shared", "fit_shared"]
