"""Spearman's correlation of each gene's counts with pseudotime, from SciPy's ranks and test."""

#| requires: [scipy]
#| params: {}
#| subset: exact
#| seconds_per_million: 0.2
#| bytes_per_value: 15

import anndata
import pandas as pd
from scipy import stats

from benchmark.job import Job

BLOCK_VALUES = 2**20


def run(data: anndata.AnnData, job: Job) -> pd.Series:
    # Pearson's test on ranks is Spearman's. stats.spearmanr would also correlate gene with gene.
    time = stats.rankdata(data.obs["pseudotime"])
    genes, step = data.X.T.tocsr(), max(1, BLOCK_VALUES // data.n_obs)
    pvalues: list[float] = []
    for start in range(0, data.n_vars, step):
        ranks = stats.rankdata(genes[start : start + step].toarray(), axis=1).astype(float)
        pvalues.extend(stats.pearsonr(ranks, time[None, :], axis=1).pvalue)
    return pd.Series(pvalues, index=data.var_names)
