"""The paper's kind of data: a count model fitted to real cells. See docs/simulation.md."""

from dataclasses import asdict

from benchmark.data.scenario_settings import Settings
from benchmark.draw import Draw, Simulated


def simulate(draw: Draw, settings: Settings) -> Simulated:
    from benchmark.data import scenarios  # slow to import, and not needed to check a config

    data, truth = scenarios.simulate(
        n_cells=draw.n_cells,
        n_genes=draw.n_genes,
        seed=draw.seed,
        reference=draw.reference,
        **asdict(settings),
    )
    return Simulated(data.X, data.obs, truth["is_de"], ["batch"] if settings.batches > 1 else [])
