"""The pseudotime step: take the given one or infer it, and infer it again on subsamples."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from benchmark import fingerprints, kept
from benchmark.machine import hardware
from benchmark.plan.tasks import Inference
from benchmark.stopwatch import stopwatch
from benchmark.storage import read_table, replacing, write_json, write_table

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

GIVEN = Inference()
_DECIMALS = 8  # of an inferred time in [0, 1]: enough to order the cells, and small to keep

# Matrices and SciPy are imported where they are used: a given pseudotime should not wait for them.


def assign(case: Path, inference: Inference = GIVEN) -> None:
    """Write the pseudotime that methods test."""
    table = read_table(case / "given.tsv")
    given = table["pseudotime"].copy()
    facts: dict[str, Any] = {"pseudotime": "given"}
    if inference.source != "given":
        fingerprint = fingerprints.of_pseudotime(case, inference)
        facts = kept.look_up(inference.kept, fingerprint) or _infer(case, inference, given)
        table["pseudotime"], facts["fingerprint"] = facts.pop("times"), fingerprint
    write_table(table, case / "pseudotime.tsv")
    facts["pseudotime_spearman"] = table["pseudotime"].rank().corr(given.rank())
    write_json(facts, case / "pseudotime.json")


def _infer(case: Path, inference: Inference, given: pd.Series) -> dict[str, Any]:
    with _inferring(inference) as infer:
        time = pd.Series(infer(_counts(case), seed=inference.seed))
    if time.rank().corr(given.rank()) < 0:  # an inferred curve has no direction of its own
        time = 1 - time
    source = "slingshot" if inference.r_python else "principal-curve"
    return {"pseudotime": source, "hardware": hardware(), "times": time.round(_DECIMALS)}


def subsample(case: Path, n: int, inference: Inference) -> None:
    """Write `n` re-inferred pseudotimes with their cost, which counts in their user's time."""
    from benchmark.data import pseudotime

    counts, seed = _counts(case), inference.seed
    time = read_table(case / "pseudotime.tsv")["pseudotime"].to_numpy()
    with _inferring(inference) as infer:
        infer(counts[:300], seed=seed)  # the same untimed warm-up that methods get
        with stopwatch() as cost:
            times = pseudotime.subsamples(counts, time, n=n, seed=seed, infer=infer)
    with replacing(case / f"subsamples-{n}.npz") as draft:
        np.savez(draft, times=times.T, cpu=cost["cpu"], wall=cost["wall"])


def _counts(case: Path) -> "csr_matrix":
    import anndata

    return anndata.read_h5ad(case / "counts.h5ad").X


@contextmanager
def _inferring(inference: Inference) -> Iterator[Callable[..., np.ndarray]]:
    from benchmark.data import pseudotime, slingshot

    r_python = inference.r_python
    source = slingshot.session(r_python) if r_python else nullcontext(pseudotime.infer)
    with source as infer:

        def on_smoothed_counts(counts: "csr_matrix", *, seed: int) -> np.ndarray:
            # By name, so that only the cases that smooth are made again when ptde changes.
            smoothed = import_module("ptde").knn_smooth(counts, k=inference.smooth, seed=seed)
            return infer(smoothed, seed=seed)

        yield on_smoothed_counts if inference.smooth else infer
