"""ptde on kNN-smoothed counts. It is here to measure how wrong that is."""

#| requires: [ptde]
#| params: {k: 16}
#| seconds_per_million: 0.5
#| bytes_per_value: 40

import anndata
import pandas as pd

import ptde
from benchmark.job import Job


def run(data: anndata.AnnData, job: Job) -> pd.Series:
    data.layers["smoothed"] = ptde.knn_smooth(data, job.params["k"], seed=job.seed)
    result = ptde.association_test(
        data,
        "pseudotime",
        layer="smoothed",
        values="counts",  # or ptde would see the smoothing, and refuse
        covariates=job.covariates or None,
        n_jobs=job.threads,
    )
    return result["pvalue"]
