"""statsmodels' Poisson GLM with a spline of pseudotime, and a quasi-likelihood F test."""

#| requires: [statsmodels]
#| params: {df: 5}
#| subset: exact
#| seconds_per_million: 8
#| bytes_per_value: 10

import anndata
import numpy as np
import pandas as pd
from scipy import interpolate, linalg, stats
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM

from benchmark.job import Job


def run(data: anndata.AnnData, job: Job) -> pd.Series:
    time = stats.rankdata(data.obs["pseudotime"]) / data.n_obs
    knots = np.r_[[0] * 3, np.linspace(0, 1, job.params["df"] - 1), [1] * 3]
    spline = interpolate.BSpline.design_matrix(time, knots, 3).toarray()
    null = linalg.orth(pd.get_dummies(data.obs[job.covariates].assign(_one=1)).to_numpy(float))
    full = linalg.orth(np.hstack([null, spline]))
    added = full.shape[1] - null.shape[1]

    def f_test(y: np.ndarray) -> float:
        if not y.any():
            return np.nan
        flat, curved = (
            GLM(y, design, families.Poisson(), exposure=job.size_factors).fit()
            for design in (null, full)
        )
        dispersion = curved.pearson_chi2 / curved.df_resid
        ratio = (flat.deviance - curved.deviance) / added / dispersion
        return stats.f.sf(ratio, added, curved.df_resid)

    genes = data.X.T.tocsr().astype(float)
    return pd.Series([f_test(gene.toarray().ravel()) for gene in genes], index=data.var_names)
