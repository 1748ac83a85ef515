"""A template: copy it anywhere, and put your test in run(). See docs/adding-methods.md."""

#| requires: [scipy]
#| install: https://scipy.org/install/
#| params: {variant: b}
#| subset: exact

import anndata
import pandas as pd
from scipy import stats

from benchmark.job import Job


def run(data: anndata.AnnData, job: Job) -> pd.Series:
    """One p-value for each gene of `data` (cells x genes, sparse counts), or NaN."""
    time = data.obs["pseudotime"]
    pvalues = [
        stats.kendalltau(time, gene.toarray().ravel(), variant=job.params["variant"]).pvalue
        for gene in data.X.T.tocsr()
    ]
    return pd.Series(pvalues, index=data.var_names)
