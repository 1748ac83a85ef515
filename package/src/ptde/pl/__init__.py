"""Plots of genes and results. Each returns its matplotlib axes, and none shows or saves."""

import lazy_loader

# They load on first use, so that a command that draws nothing does not wait for matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
