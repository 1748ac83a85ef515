"""Run a Python adapter."""

import random
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmark import method_input
from benchmark.job import Job
from benchmark.runner.measure import Task, work


class PythonMethod:
    def __init__(self, task: Task, folder: Path) -> None:
        spec = spec_from_file_location("adapter", task["adapter"])
        assert spec and spec.loader
        self.adapter = sys.modules["adapter"] = module_from_spec(spec)
        spec.loader.exec_module(self.adapter)
        if not hasattr(self.adapter, "run"):
            raise TypeError("the adapter defines no function run(data, job)")
        self.task = task

    def load(self, max_cells: int | None) -> None:
        task = self.task
        # Read anew each time, since the warm-up may have changed what it was given.
        self.data, subsamples = method_input.read(Path(task["data"]), task["subsamples"], max_cells)
        self.job = Job(
            task["params"], list(self.data.obs)[1:], task["threads"], task["seed"], subsamples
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
        values = table.filter(items=["pvalue", "qvalue"]).astype(float).to_dict("list")
        return {"gene": [str(gene) for gene in table.get("gene", table.index)], **values}


if __name__ == "__main__":
    work(PythonMethod)
