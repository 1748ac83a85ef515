"""singleCellHaystack on log-normalised counts, with pseudotime as the one coordinate."""

#| requires: [singleCellHaystack]
#| install: https://github.com/ddiez/singleCellHaystack-py
#| params: {ngrid_points: 100}
#| seconds_per_million: 1
#| bytes_per_value: 30

import anndata
import pandas as pd
import singleCellHaystack

from benchmark.job import Job
from benchmark.normalising import log_normalised


def run(data: anndata.AnnData, job: Job) -> pd.Series:
    found = singleCellHaystack.haystack(
        log_normalised(data.X, job.size_factors),
        data.obs[["pseudotime"]].to_numpy(),
        features=data.var_names.to_numpy(),
        random_state=job.seed,
        verbose=False,
        **job.params,
    )
    return found.result.set_index("gene")["pval"].reindex(data.var_names)
