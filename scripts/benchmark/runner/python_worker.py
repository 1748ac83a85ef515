"""Run a Python adapter."""

import random
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmark.job import Job
from benchmark.plan import plugins
from benchmark.runner import method_input
from benchmark.runner.measure import Order, work
from benchmark.runner.size_factors import size_factors


class PythonMethod:
    def __init__(self, task: Order, folder: Path) -> None:
        self.adapter = plugins.load(Path(task["adapter"]), "run")
        self.task = task

    def load(self, max_cells: int | None) -> None:
        task = self.task
        # Read anew each time, since the warm-up may have changed what it was given.
        self.data, subsamples = method_input.read(Path(task["case"]), task["subsamples"], max_cells)
        depths = size_factors(self.data.X, self.data.obs["pseudotime"].to_numpy())
        self.job = Job(
            task["params"], task["covariates"], task["threads"], task["seed"], depths, subsamples
        )

    def prepare(self) -> None:
        if hasattr(self.adapter, "prepare"):
            self.job.shared = self.adapter.prepare(self.data, self.job)

    def select(self, n_genes: int) -> None:
        whole = n_genes == self.data.n_vars
        self.chosen = self.data if whole else self.data[:, self.task["genes"][:n_genes]].copy()
        random.seed(self.job.seed)
        np.random.seed(self.job.seed)

    def run(self) -> None:
        self.result = self.adapter.run(self.chosen, self.job)

    def answer(self) -> dict[str, list[Any]]:
        table = self.result
        if isinstance(table, pd.Series):
            table = table.to_frame("pvalue")
        if not isinstance(table, pd.DataFrame):
            raise TypeError(f"run() returned {type(table).__name__}, not a Series or a DataFrame")
        values = table.filter(items=self.task["columns"]).astype(float).to_dict("list")
        return {"gene": [str(gene) for gene in table.get("gene", table.index)], **values}


if __name__ == "__main__":
    work(PythonMethod, Path(sys.argv[1]))
