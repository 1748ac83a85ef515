"""Real data sets: fetch one, check it, and prepare it as a case."""

import hashlib
import shutil
import urllib.request
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

from benchmark import cases
from benchmark.storage import replacing
from ptde.errors import InputError, unknown_name
from ptde.inputs.dataset import as_dataset, cell_times, cell_values

_TIMEOUT_SECONDS = 120


def download(url: str, checksum: str, path: str) -> None:
    kind, expected = checksum.lower().split(":")
    with replacing(Path(path)) as draft:
        try:
            with (
                urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as reply,
                draft.open("wb") as file,
            ):
                shutil.copyfileobj(reply, file)
        except OSError as error:
            raise InputError(f"Cannot download {url}: {error}") from error
        if (found := _digest(draft, kind)) != expected:
            raise InputError(f"{url} has the {kind} checksum {found}, not {expected}.")


def _digest(path: Path, kind: str) -> str:
    start = (
        hashlib.sha1(b"blob %d\0" % path.stat().st_size)
        if kind == "git-blob"
        else hashlib.new(kind)
    )
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: start).hexdigest()


def prepare(folder: str, path: str, entry: dict[str, Any], seed: int) -> None:
    """Keep the cells, genes and columns that the config's `entry` asks for."""
    source = anndata.read_h5ad(path)
    source.obs_names_make_unique()
    source.var_names_make_unique()
    dataset = as_dataset(source, entry.get("layer"), False)

    obs = pd.DataFrame(index=source.obs_names)
    for key in entry["covariates"]:
        obs[key] = cell_values(dataset, key, "covariate")
    if "cell_type" in entry:
        obs["cell_type"] = cell_values(dataset, entry["cell_type"], "cell_type").astype(str)
    cells = np.ones(source.n_obs, dtype=bool)
    if "pseudotime" in entry:
        obs["pseudotime"] = cell_times(dataset, entry["pseudotime"])
        cells &= obs["pseudotime"].notna().to_numpy()
    for key, wanted in entry["keep"].items():
        cells &= _is_among(cell_values(dataset, key, "keep"), wanted)
    for key in entry["covariates"]:
        if obs.loc[cells, key].isna().any():
            raise InputError(f"The covariate {key!r} has missing values.")

    counts = sparse.csr_matrix(dataset.matrix)[cells].astype(np.float32)
    counts.sum_duplicates()
    counts.eliminate_zeros()
    genes = np.flatnonzero(cases.cells_detecting(counts) >= entry["min_cells"])
    if not cells.any() or not len(genes):
        raise InputError(f"Nothing is left of {entry['name']!r} after its keep and min_cells.")
    data = anndata.AnnData(counts[:, genes], obs=obs[cells], var=source.var.iloc[genes, :0])
    if "embedding" in entry:
        points = _lookup("obsm key", source.obsm, entry["embedding"])
        data.obsm["embedding"] = np.asarray(points)[cells, :2]
    is_de = _truth(source.var, entry["truth"]).iloc[genes] if "truth" in entry else None
    cases.write(Path(folder), data, is_de, entry["covariates"], seed)


def _is_among(values: pd.Series, wanted: list[Any]) -> np.ndarray:
    labels = values.astype(str)
    present = set(labels)
    for label in map(str, wanted):
        if label not in present:
            raise unknown_name(f"{values.name} value", label, sorted(present))
    return labels.isin(map(str, wanted)).to_numpy()


def _truth(var: pd.DataFrame, key: str) -> pd.Series:
    is_de = _lookup("var column", var, key)
    if not is_de.astype(object).isin([True, False]).all():
        raise InputError(f"var[{key!r}] must be true or false, or 1 or 0, for every gene.")
    return is_de.astype(bool)


def _lookup(what: str, mapping: Any, key: str) -> Any:
    if key not in mapping:
        raise unknown_name(what, key, mapping)
    return mapping[key]
