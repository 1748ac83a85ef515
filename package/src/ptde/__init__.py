"""Find genes that change along single-cell pseudotime."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `ptde --help` does not wait for numba and anndata.
_MODULE_OF = {
    "InputError": "errors",
    "association_test": "association",
    "cross_fit_test": "double_dipping",
    "depth_score": "association",
    "knn_smooth": "smoothing",
    "synthetic_null_test": "double_dipping",
    "tau_star": "pair",
    "tau_star_test": "pair",
    "trends": "association",
}
_SUBMODULES = ("pl", "simulation")
__all__ = [*_MODULE_OF, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"ptde.{name}")
    if name in _MODULE_OF:
        return getattr(import_module(f"ptde.{_MODULE_OF[name]}"), name)
    raise AttributeError(f"module 'ptde' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
