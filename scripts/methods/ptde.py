"""ptde with its default adjustment for depth, and for the case's covariates."""

#| requires: [ptde]
#| params: {depth: auto, min_cells: 5, inferred: true}
#| seconds_per_million: 0.1
#| bytes_per_value: 10

import anndata
import pandas as pd

import ptde
from benchmark.job import Job


def run(data: anndata.AnnData, job: Job) -> pd.Series:
    result = ptde.association_test(
        data, "pseudotime", covariates=job.covariates or None, n_jobs=job.threads, **job.params
    )
    return result["pvalue"]
