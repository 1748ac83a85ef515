"""The Bergsma-Dassios t* of each gene against pseudotime, and its p-value.

sweep, runs and ties compute it. spectrum, null, tail and lumpiness give its null distribution.
"""

from ptde.stats.taustar.genes import TauStar, TauStarOutputs

__all__ = ["TauStar", "TauStarOutputs"]
