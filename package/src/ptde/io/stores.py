"""The parts of an .h5ad file or a Zarr store that one test needs."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from anndata import AnnData
from anndata.io import read_elem, sparse_dataset

from ptde.errors import InputError, some_of, unknown_name
from ptde.matrix.sources import in_memory_if_small


def read_store(
    path: Path,
    root: Any,
    keys: Collection[str],
    optional: Collection[str],
    layer: str | None,
    use_raw: bool,
) -> AnnData:
    """The chosen matrix as X, with obs and the obsm entries among `keys`.

    It is an error to lack a key, unless that is `optional`.

    The other layers stay on disk, for an error to say which holds counts. uns keeps only scanpy's
    record of the logarithm's base.

    `root` is an h5py or Zarr group, and must stay open while the matrix is in use.
    """
    if not _keys(root, "obs") or not _keys(root, "var"):
        raise InputError(
            f"{path} has no obs and var tables. If anndata 0.6 or older wrote it, open it with "
            "anndata and save it again."
        )
    stored = _stored_matrix(path, root, layer, use_raw)
    obs, obsm_keys = read_elem(root["obs"]), _keys(root, "obsm")
    for key in keys:
        if key not in obs and key not in obsm_keys and key not in optional:
            raise unknown_name("per-cell value named", key, [*obs, *obsm_keys])
    wanted = set(keys) - set(obs)
    others = [] if use_raw else [name for name in _keys(root, "layers") if name != layer]
    return AnnData(
        in_memory_if_small(_on_disk(stored)),  # read once, for both the test and the plots
        obs=obs,
        var=read_elem(root["raw/var" if use_raw else "var"])[[]],
        obsm={key: read_elem(root["obsm"][key]) for key in obsm_keys if key in wanted},
        layers={name: _on_disk(root["layers"][name]) for name in others},
        uns={key: read_elem(root["uns"][key]) for key in _keys(root, "uns") if key == "log1p"},
    )


def _keys(root: Any, group: str) -> list[str]:
    return list(root[group]) if group in root and hasattr(root[group], "keys") else []


def _stored_matrix(path: Path, root: Any, layer: str | None, use_raw: bool) -> Any:
    if use_raw:
        if "X" not in _keys(root, "raw"):
            raise InputError(f"{path} has no .raw matrix. Leave out --use-raw.")
        return root["raw/X"]
    layers = _keys(root, "layers")
    if layer is not None:
        if layer not in layers:
            raise unknown_name("layer", layer, layers)
        return root["layers"][layer]
    if "X" not in root or root["X"].attrs.get("encoding-type") == "null":
        raise InputError(f"{path} has no X. Choose a --layer: {some_of(layers) or 'it has none'}.")
    return root["X"]


def _on_disk(stored: Any) -> Any:
    return sparse_dataset(stored) if hasattr(stored, "keys") else stored
