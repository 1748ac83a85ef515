"""The paper's test, as ptde computes it: nothing is adjusted for."""

#| requires: [ptde]
#| params: {}
#| seconds_per_million: 0.1
#| bytes_per_value: 10

import anndata
import pandas as pd

import ptde
from benchmark.job import Job


def run(data: anndata.AnnData, job: Job) -> pd.Series:
    return ptde.association_test(data, "pseudotime", depth=None, samples=None, n_jobs=job.threads)[
        "pvalue"
    ]
