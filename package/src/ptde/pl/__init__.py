"""Plots of genes and results. Each returns its matplotlib axes, and none shows or saves."""

from ptde.pl.diagnostics import depth, qq
from ptde.pl.heatmaps import heatmap
from ptde.pl.panels import genes, samples

__all__ = ["depth", "genes", "heatmap", "qq", "samples"]
