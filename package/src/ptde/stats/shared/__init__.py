"""The null model: how a flat gene's mean moves along pseudotime, fitted on all genes.

fit.py runs the steps in turn. flat.py corrects depth for composition, programs.py finds genes that
vary together, leak.py fits what an inferred time has absorbed of those programs, and overfit.py
allows for what it has absorbed of each gene's own noise.
"""

from ptde.stats.shared.fit import NullModel, fit_null_model

__all__ = ["NullModel", "fit_null_model"]
