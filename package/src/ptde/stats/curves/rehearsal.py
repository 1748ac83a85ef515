"""Fit one toy gene, so that the curves' kernels are compiled. `_compiled.aside` calls this."""

from ptde.stats.curves import Curves
from ptde.stats.toy import toy_order, undetected_gene


def rehearse(is_tied: bool = False) -> None:
    Curves(toy_order(is_tied))(undetected_gene())
