"""Refuse a job that cannot finish, before it starts."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from ptde.errors import InputError, argument

MOST_CELLS = 100_000_000
MOST_GENES = 10_000_000

# Peak bytes for each cell and for each gene: once, for each thread, and for each lineage.
_CELL_BYTES = (400, 60, 140)
_GENE_BYTES = (2500, 120, 450)
_LITTLE_MEMORY = 30 * 10**6  # a fraction of what the imports took; not worth a millisecond to ask

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS_ROOT = Path("/sys/fs/cgroup")
# By controller, of which version 2 names none: the limit, the use, and memory.stat's prefix.
_MEMORY_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def check_size(
    shape: tuple[int, int], n_threads: int, n_lineages: int = 1, lineage_cells: int | None = None
) -> None:
    """`lineage_cells` is the sum of the lineages' sizes; by default each has every cell."""
    n_cells, n_genes = shape
    for count, most, what in ((n_cells, MOST_CELLS, "cells"), (n_genes, MOST_GENES, "genes")):
        if count > most:
            raise InputError(f"The matrix has {count:,} {what}; the limit is {most:,}.")
    needed = _bytes(_CELL_BYTES, n_cells, n_threads, lineage_cells or n_cells * n_lineages)
    needed += _bytes(_GENE_BYTES, n_genes, n_threads, n_genes * n_lineages)
    if (available := memory_short_of(needed)) is not None:
        several = n_lineages > 1
        raise InputError(
            f"Testing {n_cells:,} cells x {n_genes:,} genes",
            f" in {n_lineages:,} lineages" if several else "",
            f" on {n_threads} threads needs about {needed / 1e9:.1f} GB of memory beside the "
            f"matrix, and {available / 1e9:.1f} GB is free. Lower ",
            argument("n_jobs"),
            f", test fewer {'lineages at a time' if several else 'cells'}, or get more memory.",
        )


def _bytes(rates: tuple[int, int, int], count: int, n_threads: int, in_lineages: int) -> int:
    once, each_thread, each_lineage = rates
    return count * (once + each_thread * n_threads) + each_lineage * in_lineages


def memory_short_of(needed: int) -> int | None:
    """The bytes that are free, if they are fewer than those needed."""
    if needed < _LITTLE_MEMORY:
        return None
    return available if (available := available_memory()) < needed else None


def available_memory() -> int:
    """Bytes that this process can still take, within any limit of its container or cluster job."""
    return min([psutil.virtual_memory().available, *_room_in_groups()])


def _room_in_groups() -> Iterator[int]:
    """What each control group around this process has left. SLURM limits an outer one."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, own = line.split(":", 2)
        if controller in _MEMORY_FILES:
            group = Path(own.lstrip("/"))
            for folder in (group, *group.parents):
                # A container hides the outer groups, and one without a limit holds "max".
                with suppress(OSError, ValueError):
                    yield _room(_GROUPS_ROOT / controller / folder, *_MEMORY_FILES[controller])


def _room(group: Path, limit_file: str, usage_file: str, prefix: str) -> int:
    limit, usage = (int((group / name).read_text()) for name in (limit_file, usage_file))
    counters = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    # Files that were read count as used, but the kernel drops them when memory is wanted.
    cached = sum(int(counters.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))
    return max(limit - usage + cached, 0)
