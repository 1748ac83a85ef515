"""Read and write the workflow's tables and records. A file appears whole or not at all."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from ptde.io.outputs import replacing, write_table

__all__ = ["read_json", "read_table", "replacing", "write_json", "write_table"]

_TEXT_COLUMNS = ("gene", "cell", "cell_type", "method", "scenario", "against", "message")


def read_table(path: Path) -> pd.DataFrame:
    """Names stay text, even `NA` or `1e5`: only an empty field is missing."""
    return pd.read_csv(
        path,
        sep="\t",
        dtype=dict.fromkeys(_TEXT_COLUMNS, str),
        keep_default_na=False,
        na_values=[""],
    )


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def write_json(content: Any, path: Path) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content), encoding="utf-8")
