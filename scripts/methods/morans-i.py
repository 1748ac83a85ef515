"""scanpy's Moran's I of log-normalised counts, among each cell's neighbours in pseudotime.

It is the statistic of Monocle 3's graph test. scanpy gives no p-value, so this only ranks genes.
"""

#| requires: [scanpy]
#| install: https://scanpy.readthedocs.io
#| params: {neighbours: 25}
#| seconds_per_million: 0.2
#| bytes_per_value: 15

import anndata
import pandas as pd
import scanpy
from sklearn.neighbors import kneighbors_graph

from benchmark.job import Job
from benchmark.normalising import log_normalised


def run(data: anndata.AnnData, job: Job) -> pd.DataFrame:
    graph = kneighbors_graph(data.obs[["pseudotime"]].to_numpy(), job.params["neighbours"])
    genes = log_normalised(data.X, job.size_factors).T.tocsr()
    return pd.DataFrame({"score": scanpy.metrics.morans_i(graph, genes)}, data.var_names)
