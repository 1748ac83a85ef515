"""Read parts of a saved R object without R. Whole Seurat objects hold code that rdata refuses."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
import rdata
from rdata.parser import RObject, RObjectType
from scipy import sparse

from benchmark.errors import unknown_name


@dataclass(frozen=True)
class Saved:
    """Indexing gives a slot, an attribute, a list's element or an environment's variable."""

    node: RObject

    def __getitem__(self, name: str) -> "Saved":
        parts = dict(self._parts())
        if name not in parts:
            raise unknown_name("part of the R object", name, parts)
        return Saved(parts[name].referenced_object or parts[name])

    def value(self) -> Any:
        return rdata.conversion.convert(self.node)

    def _parts(self) -> Iterator[tuple[str, RObject]]:
        node, kind = self.node, self.node.info.type
        yield from (attributes := dict(_pairs(node.attributes))).items()
        if kind is RObjectType.LIST:
            yield from _pairs(node)
        elif kind is RObjectType.VEC and "names" in attributes:
            yield from zip(Saved(attributes["names"]).value(), node.value, strict=True)
        elif kind is RObjectType.ENV:
            for variables in (node.value.frame, *(node.value.hash_table.value or ())):
                yield from _pairs(variables)


def read(path: Path, extension: str) -> Saved:
    """An .rds file is one object, and an .rda file a list of named ones."""
    return Saved(rdata.parser.parse_file(path, extension=extension).object)


def cells_by_genes(matrix: Saved) -> anndata.AnnData:
    """From a dgCMatrix of genes x cells."""
    genes, cells = (
        pd.DataFrame(index=names.astype(object)) for names in matrix["Dimnames"].value()
    )
    arrays = tuple(matrix[slot].value() for slot in ("x", "i", "p"))
    return anndata.AnnData(sparse.csr_matrix(arrays, (len(cells), len(genes))), cells, genes)


def embedding(seurat: Saved, name: str) -> np.ndarray:
    return np.asarray(seurat["reductions"][name]["cell.embeddings"].value())


def _pairs(node: RObject | None) -> Iterator[tuple[str, RObject]]:
    """The names and values of one of R's linked lists."""
    while node is not None and node.info.type is RObjectType.LIST:
        assert node.tag is not None
        symbol = node.tag.referenced_object or node.tag
        yield symbol.value.value.decode(), node.value[0]
        node = node.value[1]
