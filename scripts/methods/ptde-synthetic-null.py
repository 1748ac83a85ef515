"""Cross-fitted ptde that first sets its principal curve against data with no trajectory.

With `per_gene`, each gene is set against its own synthetic copies instead, as ClusterDE does.
"""

#| requires: [ptde]
#| params: {n_draws: 20, per_gene: false}
#| seconds_per_million: 4
#| bytes_per_value: 60

import anndata
import pandas as pd

import ptde
from benchmark.data import pseudotime
from benchmark.job import Job


def run(data: anndata.AnnData, job: Job) -> pd.Series | pd.DataFrame:
    result = ptde.synthetic_null_test(
        data,
        lambda cells: pseudotime.infer(cells.X, seed=job.seed),
        n_draws=job.params["n_draws"],
        covariates=job.covariates or None,
        seed=job.seed,
        n_jobs=job.threads,
    )
    return result["contrast_pvalue"] if job.params["per_gene"] else result[["pvalue", "qvalue"]]
