"""What a job asks a cluster for, from its method's cost and its data's size."""

from math import ceil

from benchmark.plan.runs import Run
from benchmark.plan.tasks import Limits

ATTEMPTS = 3  # the SLURM profile's retries, and the first try
_BASE_MB = 2000  # interpreters and libraries
_BASE_SECONDS = 600  # queueing on a shared file system, imports and a first compilation
_STORED_BYTES_PER_VALUE = {"Python": 8, "R": 50}  # every run loads and prepares all genes
_TIME_MARGIN = 3


def for_data(n_cells: int, n_genes: int, attempt: int, repeats: int = 1) -> dict[str, int]:
    """Drawing, preparing or inferring from a matrix, `repeats` times."""
    millions = n_cells * n_genes / 1e6
    growth = 2 ** (attempt - 1)
    return {
        "mem_mb": ceil(growth * (_BASE_MB + 15 * millions)),
        "runtime": ceil(growth * (_BASE_SECONDS + repeats * (5 + 2 * millions)) / 60),
    }


def for_run(run: Run, n_cells: int, n_genes: int, attempt: int) -> dict[str, int]:
    """The first attempt gets the estimate, and the last all that the config allows."""
    adapter, entry = run.method.adapter, run.method.entry
    tested = min(n_genes, run.gene_sample or n_genes)
    stored, millions = n_cells * n_genes / 1e6, n_cells * tested / run.n_shards / 1e6
    megabytes = _BASE_MB + _STORED_BYTES_PER_VALUE[adapter.language] * stored
    megabytes += adapter.bytes_per_value * millions + 500 * (entry.threads - 1)
    seconds = _TIME_MARGIN * adapter.seconds_per_million * millions / entry.threads + stored + 1
    return {
        "mem_mb": ceil(_towards(megabytes, entry.memory_limit_mb, attempt)),
        "runtime": ceil(
            (_BASE_SECONDS + _towards(seconds, entry.time_limit_seconds, attempt)) / 60
        ),
    }


def limits(run: Run, allocated_mb: int | None) -> Limits:
    """What the runner enforces. On a cluster it stops a method just before the scheduler would."""
    most = run.method.entry.memory_limit_mb
    return Limits(
        seconds=run.method.entry.time_limit_seconds,
        megabytes=0.95 * allocated_mb if allocated_mb else most,
        last_attempt=(allocated_mb or most) >= most,
    )


def _towards(estimate: float, limit: float, attempt: int) -> float:
    if attempt >= ATTEMPTS or estimate >= limit:
        return limit
    return estimate * (limit / estimate) ** ((attempt - 1) / (ATTEMPTS - 1))
