"""The table behind panel e: a data set's own embedding, or its first two principal components."""

from pathlib import Path

from benchmark.data import cases, pseudotime
from benchmark.storage import write_table

_MOST_CELLS = 20_000


def write(case: Path, seed: int, table: Path) -> None:
    data = cases.read(case)
    own = "embedding" in data.obsm
    points = data.obsm["embedding"] if own else pseudotime.embed(data.X, seed=seed)
    cells = data.obs.filter(["pseudotime", "cell_type"]).assign(
        x=points[:, 0], y=points[:, 1], space="Embedding" if own else "PC"
    )
    write_table(cells.sample(min(len(cells), _MOST_CELLS), random_state=seed), table)
