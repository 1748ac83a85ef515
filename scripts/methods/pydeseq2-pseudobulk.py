"""PyDESeq2's Wald test between two conditions, on each sample's summed counts."""

#| task: conditions
#| requires: [pydeseq2]
#| install: https://pydeseq2.readthedocs.io
#| params: {}
#| seconds_per_million: 3
#| bytes_per_value: 10

import anndata
import pandas as pd
from pydeseq2.dds import DeseqDataSet
from pydeseq2.ds import DeseqStats

from benchmark.job import Job


def run(data: anndata.AnnData, job: Job) -> pd.DataFrame:
    members = pd.get_dummies(data.obs["sample"].astype(str), dtype=float)
    sums = pd.DataFrame(members.to_numpy().T @ data.X, members.columns, data.var_names)
    samples = data.obs.groupby(data.obs["sample"].astype(str))[
        [*job.covariates, "condition"]
    ].first()
    # Plain names, since a formula would read a covariate's own name as code.
    samples.columns = [*(f"covariate{i}" for i in range(len(job.covariates))), "condition"]
    shared = {"n_cpus": job.threads, "quiet": True}
    model = DeseqDataSet(
        counts=sums.round().astype(int), metadata=samples, design="~" + "+".join(samples), **shared
    )
    model.deseq2()
    test = DeseqStats(model, ["condition", *samples["condition"].unique()], **shared)
    test.summary()
    return test.results_df.rename(columns={"padj": "qvalue"})
