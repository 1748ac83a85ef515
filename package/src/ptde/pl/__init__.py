"""Plots of genes and results. Each returns its matplotlib axes, and none shows or saves."""

from ptde.pl.diagnostics import depth, qq
from ptde.pl.expression import genes, heatmap

__all__ = ["depth", "genes", "heatmap", "qq"]
