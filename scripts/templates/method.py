"""A template: copy it anywhere, and put your test in run(). See docs/adding-methods.md."""

#| requires: [scipy]
#| install: https://scipy.org/install/
#| params: {degree: 3}
#| subset: exact

import anndata
import numpy as np
import pandas as pd
from scipy import linalg, stats

from benchmark.job import Job


def run(data: anndata.AnnData, job: Job) -> pd.Series:
    """One p-value for each gene of `data` (cells x genes, sparse counts), or NaN."""
    depth = np.log(job.size_factors)
    fixed = pd.get_dummies(data.obs[job.covariates].assign(_depth=depth, _intercept=1))
    curve = np.vander(stats.zscore(data.obs["pseudotime"].to_numpy()), job.params["degree"] + 1)
    null = linalg.orth(fixed.to_numpy(float))
    full = linalg.orth(np.hstack([null, curve]))
    added, left = full.shape[1] - null.shape[1], data.n_obs - full.shape[1]

    def f_test(y: np.ndarray) -> float:
        before, after = (np.sum((y - basis @ (basis.T @ y)) ** 2) for basis in (null, full))
        return stats.f.sf((before / after - 1) * left / added, added, left) if np.ptp(y) else np.nan

    pvalues = [f_test(np.log1p(gene.toarray().ravel())) for gene in data.X.T.tocsr()]
    return pd.Series(pvalues, index=data.var_names)
