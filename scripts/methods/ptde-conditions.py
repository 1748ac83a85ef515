"""ptde's test between conditions, with samples as the replicates."""

#| task: conditions
#| requires: [ptde]
#| params: {}
#| seconds_per_million: 0.1
#| bytes_per_value: 10

import anndata
import pandas as pd

import ptde
from benchmark.job import Job


def run(data: anndata.AnnData, job: Job) -> pd.Series:
    result = ptde.condition_test(
        data,
        "pseudotime",
        "condition",
        samples="sample",
        covariates=job.covariates or None,
        n_jobs=job.threads,
    )
    return result["pvalue"]
