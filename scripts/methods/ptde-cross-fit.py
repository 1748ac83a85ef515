"""ptde with each fold of genes tested against a principal curve through the other folds."""

#| requires: [ptde]
#| params: {n_folds: 5}
#| seconds_per_million: 0.5
#| bytes_per_value: 30

import anndata
import pandas as pd

import ptde
from benchmark.data import pseudotime
from benchmark.job import Job


def run(data: anndata.AnnData, job: Job) -> pd.Series:
    result = ptde.cross_fit_test(
        data,
        lambda others: pseudotime.infer(others.X, seed=job.seed),
        covariates=job.covariates or None,
        seed=job.seed,
        n_jobs=job.threads,
        **job.params,
    )
    return result["pvalue"]
