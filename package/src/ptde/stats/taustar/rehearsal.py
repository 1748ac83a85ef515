"""Test one toy gene, so that t*'s kernels are compiled. `_compiled.aside` calls this."""

from ptde.stats.taustar import TauStar
from ptde.stats.toy import toy_order, undetected_gene


def rehearse(is_tied: bool = False) -> None:
    TauStar(toy_order(is_tied))(undetected_gene())
