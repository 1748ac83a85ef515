"""Simulated data sets with known truth. A scenario is a choice of `Settings`.

A null gene's mean is a constant times its cell's depth and batch factor, its dispersion is
constant, and the copula's factors are drawn without regard to time. Cells are not rescaled to a
common total, since DE genes would then push the null genes the other way. So a null gene is
independent of pseudotime given depth and batch, and of pseudotime alone if neither follows it.
"""

from dataclasses import replace
from typing import Any

import anndata
import numpy as np
import pandas as pd
from scipy import special

from benchmark.data.reference import Reference, read_profile, sample
from benchmark.data.scenario_settings import Settings
from ptde.simulation import CountModel, draw, spline_basis


def simulate(
    *,
    n_cells: int,
    n_genes: int,
    seed: int,
    reference: anndata.AnnData | None = None,
    **settings: Any,
) -> tuple[anndata.AnnData, pd.DataFrame]:
    """Draw counts, and apart from them the truth about each gene.

    `reference` has counts in X and `pseudotime` in obs. Without it the built-in profile is used.
    More genes than the source has repeat its genes, with noise of their own.
    """
    scenario = Settings(**settings)
    source = read_profile() if reference is None else sample(reference, n_genes=n_genes).fit()
    gene_rng, cell_rng, count_rng = np.random.default_rng(seed).spawn(3)

    order = gene_rng.permutation(len(source.model.dispersion))
    model = source.model.take(np.resize(order, n_genes))
    if not scenario.correlated:
        model = model.without_correlation()
    model, fold_change = _plant_trends(model, scenario, gene_rng)

    time = _draw_time(n_cells, scenario, cell_rng)
    depth = _draw_depth(time, source, scenario, cell_rng)
    design = spline_basis(time)
    obs = pd.DataFrame({"pseudotime": time}, index=_names("cell", n_cells))
    if scenario.batches > 1:
        batch = _draw_batch(time, scenario, cell_rng)
        shifts = gene_rng.normal(0, scenario.batch_effect, (n_genes, scenario.batches))
        model = replace(model, coefficients=np.hstack([model.coefficients, shifts]))
        design = np.hstack([design, np.eye(scenario.batches)[batch]])
        obs["batch"] = pd.Categorical.from_codes(batch, _names("batch", scenario.batches))

    genes = _names("gene", n_genes).rename("gene")
    counts = draw(model, design, depth, seed=count_rng)
    truth = pd.DataFrame({"is_de": fold_change > 1, "fold_change": fold_change}, index=genes)
    return anndata.AnnData(counts, obs=obs, var=pd.DataFrame(index=genes)), truth


def _names(prefix: str, n: int) -> pd.Index:
    return pd.Index([f"{prefix}{i}" for i in range(1, n + 1)], dtype=object)


def _plant_trends(
    model: CountModel, scenario: Settings, rng: np.random.Generator
) -> tuple[CountModel, np.ndarray]:
    """Scale the DE genes' trends and flatten the others, keeping every gene's average.

    Also gives each gene's highest mean over its lowest.
    """
    n_genes = len(model.dispersion)
    grid = spline_basis(_time_grid(scenario.time_points or 101))
    fitted = model.coefficients @ grid.T
    log_range = np.ptp(fitted, axis=1)
    n_de = round(scenario.de_fraction * n_genes) if scenario.trajectory else 0
    de = np.argsort(-fitted.std(axis=1), kind="stable")[:n_de]

    scale = np.zeros(n_genes)
    scale[de] = scenario.effect
    if scenario.fold_change is not None:
        lowest, highest = np.log(scenario.fold_change)
        scale[de] *= rng.uniform(lowest, highest, n_de) / log_range[de]
    scaled = scale[:, None]
    level = special.logsumexp(fitted, axis=1) - special.logsumexp(fitted * scaled, axis=1)
    coefficients = model.coefficients * scaled + level[:, None]
    return replace(model, coefficients=coefficients), np.exp(scale * log_range)


def _time_grid(n_points: int) -> np.ndarray:
    return np.linspace(0, 1, n_points)


def _draw_time(n_cells: int, scenario: Settings, rng: np.random.Generator) -> np.ndarray:
    if scenario.time_points is None:
        return rng.random(n_cells)
    return rng.choice(_time_grid(scenario.time_points), n_cells)


def _draw_depth(
    time: np.ndarray, source: Reference, scenario: Settings, rng: np.random.Generator
) -> np.ndarray:
    quantiles = source.log_depth_quantiles
    scatter = np.interp(rng.random(len(time)), np.linspace(0, 1, len(quantiles)), quantiles)
    return np.exp(scatter) * scenario.depth_drift ** (time - 0.5)


def _draw_batch(time: np.ndarray, scenario: Settings, rng: np.random.Generator) -> np.ndarray:
    """Equal batches that overlap in time, later ones holding later cells."""
    weight = scenario.batch_confounding
    standard_time = (time - 0.5) * np.sqrt(12)
    order = weight * standard_time + np.sqrt(1 - weight**2) * rng.standard_normal(len(time))
    return order.argsort().argsort() * scenario.batches // len(time)
