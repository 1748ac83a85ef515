"""DE genes keep their mean and grow more variable, while depth doubles."""

from dataclasses import dataclass

from benchmark.draw import Draw, Simulated


@dataclass(frozen=True)
class Settings:
    de_fraction: float = 0.2
    dispersion: float = 0.3
    fold_change: float = 6.0  # of the dispersion, from start to end


def simulate(draw: Draw, settings: Settings) -> Simulated:
    time, is_de = draw.rng.random((draw.n_cells, 1)), draw.some_genes(settings.de_fraction)
    mean = draw.depths() * 2 ** (time - 0.5) * draw.rng.lognormal(size=draw.n_genes)
    counts = draw.counts(mean, settings.dispersion * settings.fold_change ** (time * is_de))
    return Simulated(counts, {"pseudotime": time.ravel()}, is_de)
