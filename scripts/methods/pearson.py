"""Pearson's correlation of log-normalised counts with pseudotime, as CellRank ranks genes."""

#| requires: [scipy]
#| params: {}
#| seconds_per_million: 0.05
#| bytes_per_value: 15

import anndata
import numpy as np
import pandas as pd
from scipy import stats

from benchmark.job import Job
from benchmark.normalising import log_normalised


def run(data: anndata.AnnData, job: Job) -> pd.Series:
    logs = log_normalised(data.X, job.size_factors)
    time = stats.zscore(data.obs["pseudotime"].to_numpy())
    mean, square = (np.ravel(values.mean(axis=0)) for values in (logs, logs.power(2)))
    with np.errstate(invalid="ignore"):  # a gene that is never seen has no correlation
        correlation = time @ logs / data.n_obs / np.sqrt(square - mean**2)
    fisher = np.arctanh(correlation) * np.sqrt(data.n_obs - 3)
    return pd.Series(2 * stats.norm.sf(np.abs(fisher)), data.var_names)
