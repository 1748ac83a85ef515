"""ptde's test between lineages."""

#| task: lineages
#| requires: [ptde]
#| params: {}
#| seconds_per_million: 0.1
#| bytes_per_value: 10

import anndata
import pandas as pd

import ptde
from benchmark.job import Job


def run(data: anndata.AnnData, job: Job) -> pd.Series:
    weights = data.obs[["weight1", "weight2"]]
    times = pd.DataFrame(dict.fromkeys(weights, data.obs["pseudotime"]))
    result = ptde.lineage_test(
        data, times, weights=weights, covariates=job.covariates or None, n_jobs=job.threads
    )
    return result["pvalue"]
