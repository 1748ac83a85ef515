"""A count model of scDesign3's kind: fit it to a reference, then draw any number of cells."""

from ptde.simulation.drawing import draw
from ptde.simulation.fitting import fit
from ptde.simulation.model import CountModel, spline_basis

__all__ = ["CountModel", "draw", "fit", "spline_basis"]
