"""Real data sets: fetch one, check it, and prepare it as a case."""

import hashlib
import shutil
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd

from benchmark.data import cases
from benchmark.errors import BenchmarkError, unknown_name
from benchmark.plan import plugins
from benchmark.plan.entries import Selection
from benchmark.storage import replacing

_TIMEOUT_SECONDS = 120


def download(url: str, checksum: str, path: Path) -> None:
    kind, expected = checksum.lower().split(":")
    with replacing(path) as draft:
        try:
            with (
                urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as reply,
                draft.open("wb") as file,
            ):
                shutil.copyfileobj(reply, file)
        except OSError as error:
            raise BenchmarkError(f"Cannot download {url}: {error}") from error
        if (found := _digest(draft, kind)) != expected:
            raise BenchmarkError(f"{url} has the {kind} checksum {found}, not {expected}.")


def _digest(path: Path, kind: str) -> str:
    if kind == "bytes":  # for a file whose host publishes no checksum
        return str(path.stat().st_size)
    start = (
        hashlib.sha1(b"blob %d\0" % path.stat().st_size)
        if kind == "git-blob"
        else hashlib.new(kind)
    )
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: start).hexdigest()


def load(loader: Path, files: list[Path], path: Path) -> None:
    """`files` are those of the loader's DOWNLOADS, in their order."""
    with replacing(path) as draft:
        plugins.load(loader, "load").load(*files).write_h5ad(draft)


def prepare(path: Path, case: Path, wanted: Selection, seed: int) -> None:
    """Keep the cells, genes and columns that the config asks for."""
    source = anndata.read_h5ad(path)
    source.obs_names_make_unique()
    source.var_names_make_unique()

    def column(key: str) -> pd.Series:
        return _lookup("obs column", source.obs, key)

    obs = pd.DataFrame({key: column(key) for key in wanted.covariates}, index=source.obs_names)
    if wanted.cell_type:
        obs["cell_type"] = column(wanted.cell_type).astype(str)
    cells = np.ones(source.n_obs, dtype=bool)
    if wanted.pseudotime:
        obs["pseudotime"] = _times(column(wanted.pseudotime))
        cells &= np.isfinite(obs["pseudotime"].to_numpy())
    for key, labels in wanted.keep.items():
        cells &= _is_among(column(key), labels)
    for key in wanted.covariates:
        if obs.loc[cells, key].isna().any():
            raise BenchmarkError(f"The covariate {key!r} has missing values.")

    matrix = _lookup("layer", source.layers, wanted.layer) if wanted.layer else source.X
    if matrix is None:
        raise BenchmarkError(f"{path} has no X: name its `layer`.")
    counts = cases.tidy(matrix)[cells]
    genes = np.flatnonzero(cases.cells_detecting(counts) >= wanted.min_cells)
    if not cells.any() or not len(genes):
        raise BenchmarkError(f"Nothing is left of {path} after its keep and min_cells.")
    data = anndata.AnnData(counts[:, genes], obs=obs[cells], var=source.var.iloc[genes, :0])
    if wanted.embedding:
        points = _lookup("obsm key", source.obsm, wanted.embedding)
        data.obsm["embedding"] = np.asarray(points)[cells, :2]
    is_de = _truth(source.var, wanted.truth).iloc[genes] if wanted.truth else None
    cases.write(case, data, is_de, wanted.covariates, seed)


def _times(values: pd.Series) -> pd.Series:
    """Numbers as they are, and ordered labels by their place in the order."""
    if isinstance(values.dtype, pd.CategoricalDtype) and values.cat.ordered:
        labels = values.cat.categories
        if not (labels.dtype.kind in "iuf" and labels.is_monotonic_increasing):
            return values.cat.codes.where(values.notna()).astype(float)
    try:
        return values.astype(float)
    except (TypeError, ValueError):
        raise BenchmarkError(
            f"The pseudotime {values.name!r} must be numbers, or an ordered categorical."
        ) from None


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
        raise BenchmarkError(f"var[{key!r}] must be true or false, or 1 or 0, for every gene.")
    return is_de.astype(bool)


def _lookup(what: str, mapping: Mapping[str, Any], key: str) -> Any:
    if key not in mapping:
        raise unknown_name(what, key, mapping)
    return mapping[key]
