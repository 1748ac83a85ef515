"""Estimate each cell's sequencing depth from all genes.

A cell's total is a poor estimate. A few noisy genes dominate it, genes that vary together leak
into it, and genes that change along pseudotime drag it along. Among many cells each of these
makes flat genes look as if they change, so each has a step here. docs/method.md explains them.
"""

import logging

import numpy as np

from ptde._compiled.jit import Floats, Longs
from ptde.design.adjustment import Timeline
from ptde.design.strata import group_means
from ptde.matrix.sums import Sums
from ptde.stats.drift import drift

_STAGES = 8  # of pseudotime, over which a gene is judged stable
_CHANGING = 18.5  # the chi-square that 1% of flat genes exceed over that many stages
_STABLE_SHARES = (0.4, 0.5)  # of the score; trust in the stable genes grows between these
_LEAST_DISPERSION = 0.01
_LARGEST_TABLE = 2**23  # groups x stages x genes; the groups that do not fit are pooled
_LARGEST_PART = 10.0  # counts that one gene can add to the reference total
# Each program costs two passes. Under these limits the search would not move a p-value.
_LOW_STAKES, _SMALL_LEAK, _MOST_PROGRAMS = 400.0, 4.0, 3
_log = logging.getLogger("ptde")


def depth_from_counts(sums: Sums, timeline: Timeline | None) -> Floats:
    """Each cell's depth, up to a common factor."""
    stages: Longs = np.zeros(sums.n_cells, np.int64)
    groups = stages
    if timeline is not None:
        stages = np.minimum(timeline.adjusted_ranks * _STAGES, _STAGES - 1).astype(np.int64)
        groups = np.minimum(timeline.groups, max(_LARGEST_TABLE // (_STAGES * sums.n_genes) - 1, 0))
    table, squares, totals = sums.moments(groups * _STAGES + stages, (groups.max() + 1) * _STAGES)
    table = table.reshape(-1, _STAGES, len(squares))
    by_stage, by_group = table.sum(axis=0), table.sum(axis=1)
    gene_sums = by_stage.sum(axis=0)
    weights = _precision_weights(by_group, squares, totals, groups)
    if timeline is None or not gene_sums.any():
        return sums.by_cell(weights, weights)[0]
    is_stable, trust = _find_stable(table, by_group, by_stage, weights)
    if trust < 1:
        _log.info(
            "Most counts lie in genes that change, so none can serve as flat. A gene is found if "
            "its share of a cell's counts changes, also where others' rise or fall is the cause."
        )
    stable = weights * is_stable
    # Without stable genes, flat means a steady share of the total, which no gene may dominate.
    stage_means = by_stage / np.maximum(np.bincount(stages, minlength=_STAGES), 1)[:, None]
    capped = 1.0 / (1.0 + stage_means.max(axis=0) / _LARGEST_PART)
    score, reference = sums.by_cell(weights, trust * stable + (1.0 - trust) * capped)
    score = _without_programs(sums, score, gene_sums, stable, timeline.groups * _STAGES + stages)
    return score / drift(score, reference, timeline.ranks, timeline.groups)


def _precision_weights(by_group: Floats, squares: Floats, totals: Floats, groups: Longs) -> Floats:
    """Mean over variance at a given depth and in a given group, under a negative binomial."""
    sums = by_group.sum(axis=0)
    concentration = (
        np.bincount(groups, totals**2) / np.maximum(np.bincount(groups, totals), 1.0) ** 2
    )
    # E[y (y - 1)] = (1 + dispersion) mean^2, and a cell's mean is its share of its group's sum.
    if_poisson = np.einsum("b,bg->g", concentration, by_group * (by_group - 1.0))
    overdispersion = (squares - sums - if_poisson) / np.maximum(sums, 1.0)
    return 1.0 / (1.0 + np.maximum(overdispersion, _LEAST_DISPERSION * sums / len(totals)))


def _find_stable(
    table: Floats, by_group: Floats, by_stage: Floats, weights: Floats
) -> tuple[np.ndarray, float]:
    """The genes that share one profile over the stages, and how far to trust them as flat.

    `table` is groups x stages x genes. Depth drifts further in some groups than in others, so a
    flat gene's profile is the groups' profiles, mixed as the gene's counts are.
    Where most genes change, the half nearest to one profile is an arbitrary choice among them.
    """
    squares, gene_sums = by_stage**2, by_group.sum(axis=0)
    stable = expressed = gene_sums > 0
    for _ in range(30):
        profiles = np.maximum(np.einsum("bsg,g->bs", table, weights * stable), 1e-9)
        expected = np.einsum("bs,bg->sg", profiles / profiles.sum(axis=1)[:, None], by_group)
        misfit = weights * ((squares / np.maximum(expected, 1e-300)).sum(axis=0) - gene_sums)
        previous = stable
        stable = expressed & (misfit <= max(_CHANGING, np.median(misfit[expressed])))
        if (stable == previous).all():
            break
    share = np.average(misfit <= _CHANGING, weights=weights * gene_sums)
    return stable, float(np.interp(share, _STABLE_SHARES, (0.0, 1.0)))


def _without_programs(
    sums: Sums, score: Floats, gene_sums: Floats, weights: Floats, peers: np.ndarray
) -> Floats:
    """Take out the part of the score that comes from genes which vary together.

    Among `peers`, cells at one stage, every gene should rise in proportion to the score. Those of
    a program that has leaked into it rise faster, and their excess measures the program.
    """
    level = np.maximum(group_means(score, peers), 1e-9)
    spread = score / level - 1.0
    variance = float(np.mean(spread**2))
    # The harm grows with the number of cells and with how far depth drifts.
    stakes = np.sum((level / group_means(level, peers // _STAGES) - 1.0) ** 2) / max(variance, 1e-9)
    if stakes < _LOW_STAKES or variance == 0:
        return score

    def centred(values: Floats) -> Floats:
        # A batch that favours a program's genes would otherwise pass depth itself off as one.
        return (values - score * group_means(values, peers) / level) / level

    halves, leader, leak = np.arange(len(score)) % 2, spread, np.zeros(len(score))
    programs = np.empty((0, len(score)))
    while len(programs) < _MOST_PROGRAMS:
        slopes = sums.by_gene(halves, 2, leader) / np.maximum(gene_sums, 1.0)
        common = np.einsum("hg,g->h", slopes, weights * gene_sums) / np.sum(weights * gene_sums)
        by_even, by_odd = sums.by_cell(*(weights * (slopes - common[:, None])))
        # Each half leads its own search, and is measured with what the other half found. With its
        # own slopes a cell would only find its own noise.
        leader = centred(np.where(halves, by_odd, by_even))
        programs = np.vstack([programs, centred(np.where(halves, by_even, by_odd))])
        programs[-1] /= max(np.abs(programs[-1]).max(), 1e-300)
        gram = np.einsum("an,bn->ab", programs, programs)
        shares = np.linalg.lstsq(gram, np.einsum("an,n->a", programs, spread))[0]
        previous, leak = leak, np.einsum("a,an->n", shares, programs)
        if stakes * np.mean((leak - previous) ** 2) / variance < _SMALL_LEAK:
            break
    return np.maximum(score - level * leak, 0.5 * score)
