"""The trend test: a score test of a count model, which needs only the fit of a flat gene.

model tabulates the cells; residuals sums each gene; tails turns the scores into p-values.
"""

from ptde.stats.trend.genes import TrendOutputs, TrendTest

__all__ = ["TrendOutputs", "TrendTest"]
