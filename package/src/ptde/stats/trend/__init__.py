"""The trend test: a score test of a count model, which needs only the fit of a flat gene.

docs/method.md has the equations, and the symbols that these files use. tables.py holds what all
genes need of the cells, residuals.py sums one gene, scores.py and tails.py give a p-value for each
part of the test, and genes.py combines them.
"""

from ptde.stats.trend.genes import TrendOutputs, TrendTest

__all__ = ["TrendOutputs", "TrendTest"]
