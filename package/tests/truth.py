"""Independent references and planted data, shared by the tests of the statistic."""

from itertools import permutations

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse


def tau_star_by_definition(x, y):
    """The mean of a(x) a(y) over ordered quadruples of distinct cells."""
    quadruples = np.array(list(permutations(range(len(x)), 4))).T

    def a(z):
        z1, z2, z3, z4 = np.asarray(z)[quadruples]

        def below(p, q, r, s):
            return (np.maximum(p, q) < np.minimum(r, s)).astype(int)

        return (
            below(z1, z3, z2, z4)
            + below(z2, z4, z1, z3)
            - below(z1, z2, z3, z4)
            - below(z3, z4, z1, z2)
        )

    return (a(x) * a(y)).mean()


def tau_star_by_table(x, y):
    """From the contingency table, in exact integers, for samples too large for the definition."""
    table = pd.crosstab(np.asarray(x), np.asarray(y)).to_numpy()
    n = int(table.sum())

    def pairs(count):
        return count * (count - 1) // 2

    def corner(cells):
        return np.pad(cells.cumsum(0).cumsum(1), ((1, 0), (1, 0))).astype(object)

    def ordered(cells):
        # Split each axis just after the lower pair's top; count by where the lower pair tops out.
        sw = corner(cells)
        concordant = discordant = 0
        for i, j in np.ndindex(cells.shape):
            for di, dj, sign in ((1, 1, 1), (0, 1, -1), (1, 0, -1), (0, 0, 1)):
                lower_left = sw[i + di, j + dj]
                upper_left = sw[i + di, -1] - sw[i + di, j + 1]
                lower_right = sw[-1, j + dj] - sw[i + 1, j + dj]
                upper_right = n - sw[i + 1, -1] - sw[-1, j + 1] + sw[i + 1, j + 1]
                concordant += sign * pairs(lower_left) * pairs(upper_right)
                discordant += sign * lower_left * upper_left * lower_right * upper_right
        return concordant, discordant

    rising, discordant = ordered(table)
    falling, _ = ordered(table[::-1])
    return 8 * (2 * (rising + falling) - discordant) / (n * (n - 1) * (n - 2) * (n - 3))


def counts(rng, means, size=3.0):
    return rng.negative_binomial(size, size / (size + means)).astype(np.float32)


def trajectory(
    n_cells, n_genes=400, *, seed=0, drift=1.0, n_changing=0, fold=4.0, batches=0, time_points=0
):
    """Negative binomial counts. The first `n_changing` genes rise or fall; the others are flat."""
    rng = np.random.default_rng(seed)
    time = (
        rng.integers(time_points, size=n_cells) / (time_points - 1)
        if time_points
        else rng.random(n_cells)
    )
    depth = rng.lognormal(0, 0.35, n_cells) * drift ** (time - 0.5)
    slopes = np.zeros(n_genes)
    slopes[:n_changing] = np.log(fold) * rng.choice([-1, 1], n_changing)
    means = (
        rng.lognormal(-0.5, 1.2, n_genes) * depth[:, None] * np.exp(np.outer(time - 0.5, slopes))
    )
    obs = pd.DataFrame({"time": time}, index=[f"cell{i}" for i in range(n_cells)])
    if batches:
        batch = pd.qcut(time + rng.normal(0, 0.3, n_cells), batches, labels=False)
        means *= rng.lognormal(0, 0.4, (batches, n_genes))[batch]
        obs["batch"] = pd.Categorical([f"b{b}" for b in batch])
    var = pd.DataFrame({"changes": slopes != 0}, index=[f"gene{i}" for i in range(n_genes)])
    return AnnData(sparse.csr_matrix(counts(rng, means)), obs=obs, var=var)


def log_normalised(adata, log=np.log1p):
    result = adata.copy()
    result.X = sparse.diags(1e4 / np.asarray(adata.X.sum(axis=1)).ravel()) @ adata.X
    result.X.data = log(result.X.data).astype(np.float32)
    result.X.sort_indices()
    return result


def assert_same(result, expected, **options):
    pd.testing.assert_frame_equal(result, expected, **{"check_exact": True, **options})


def first_component(matrix):
    """A pseudotime inferred from the counts: the leading axis of their standardised logarithms."""
    totals = matrix.sum(axis=1, keepdims=True)
    logs = np.log1p(matrix / totals * np.median(totals))
    logs = (logs - logs.mean(axis=0)) / logs.std(axis=0)
    return logs @ np.linalg.eigh(logs.T @ logs)[1][:, -1]
