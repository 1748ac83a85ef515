"""scFates' test of association on log-normalised counts, as one segment. It calls R's mgcv."""

#| requires: [scFates, rpy2]
#| install: https://scfates.readthedocs.io
#| params: {spline_df: 5}
#| subset: exact
#| seconds_per_million: 30
#| bytes_per_value: 60

import anndata
import pandas as pd
import scFates

from benchmark.job import Job
from benchmark.normalising import log_normalised


def run(data: anndata.AnnData, job: Job) -> pd.Series:
    cells = pd.DataFrame({"t": data.obs["pseudotime"], "seg": "1"})
    logs = anndata.AnnData(log_normalised(data.X, job.size_factors), cells, data.var[[]])
    scFates.tl.test_association(logs, n_jobs=job.threads, **job.params)
    return logs.var["p_val"]
