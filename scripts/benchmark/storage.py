"""Read and write the workflow's tables and records. A file appears whole or not at all."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

_TEXT_COLUMNS = (
    *("gene", "cell", "cell_type", "method", "scenario", "against", "message", "best_peer"),
    *("baseline", "metric", "credit"),
)
_FORMULA = r"'*[=+\-@]"  # a spreadsheet would run such a field, so it is written after a quote


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which then becomes `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".draft-") as drafts:
        yield Path(drafts, path.name)
        Path(drafts, path.name).replace(path)


def read_table(path: Path) -> pd.DataFrame:
    """Names stay text, even `NA` or `1e5`: only an empty field is missing."""
    table = pd.read_csv(
        path,
        sep="\t",
        dtype=dict.fromkeys(_TEXT_COLUMNS, str),
        keep_default_na=False,
        na_values=[""],
        float_precision="round_trip",  # a last digit can make or break a tie
    )
    return _with_text_replaced(table, f"^'({_FORMULA})", r"\1")


def write_table(table: pd.DataFrame, path: Path) -> None:
    with replacing(path) as draft:
        _with_text_replaced(table, f"^({_FORMULA})", r"'\1").to_csv(draft, sep="\t", index=False)


def _with_text_replaced(table: pd.DataFrame, pattern: str, new: str) -> pd.DataFrame:
    names = [name for name in _TEXT_COLUMNS if name in table and table[name].notna().any()]
    return table.assign(**{n: table[n].str.replace(pattern, new, regex=True) for n in names})


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def write_json(content: object, path: Path) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content), encoding="utf-8")
