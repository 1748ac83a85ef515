"""A gene's mean along pseudotime, net of depth and strata, and the summaries read from it."""

from ptde.stats.curves.genes import CurveOutputs, Curves
from ptde.stats.curves.summaries import BAND_ERRORS, SHAPES

__all__ = ["BAND_ERRORS", "SHAPES", "CurveOutputs", "Curves"]
