"""Check that the run through SLURM gave the p-values of the local, unsharded run."""

import sys

import pandas as pd

slurm, local = sys.argv[1:]
summary = pd.read_table(f"{slurm}/summary.tsv")
print(summary[["method", "status", "wall_basis"]].to_string(index=False))
assert set(summary["status"]) <= {"ok", "not_installed"}
assert summary["wall_basis"].str.contains("shards").any()
assert not pd.read_table(f"{local}/summary.tsv")["wall_basis"].str.contains("shards").any()

first, second = (
    pd.read_table(f"{folder}/pvalues.tsv.gz", index_col=["method", "gene"]).sort_index()
    for folder in (slurm, local)
)
pd.testing.assert_frame_equal(first, second, check_exact=True)
print(f"All {len(first)} p-values are the same through SLURM, in shards, as locally.")
print("1 passed, 0 failed")
