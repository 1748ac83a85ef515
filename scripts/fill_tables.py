"""Fill a Markdown page's tables from the results, so that no figure in them is typed by hand.

Each table follows a comment that describes it in YAML. A cell is the one row of `from` that matches
both its row's and its column's conditions, written in the column's `show` format. Where the two
disagree, the row decides.
"""

import argparse
import re
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from benchmark.storage import read_table

_TABLE = re.compile(r"(<!-- table\n(.*?)-->\n)\n?(?:\|[^\n]*\n)*", re.DOTALL)


def filled(match: re.Match[str]) -> str:
    spec = yaml.safe_load(match[2])
    table, columns = read_table(Path(spec["from"])), spec["columns"]
    lines = [[spec["title"], *columns], ["---"] * (1 + len(columns))]
    for label, row in spec["rows"].items():
        wanted = {"scenario": row} if isinstance(row, str) else row
        lines.append([label, *(_cell(table, **column | wanted) for column in columns.values())])
    return f"{match[1]}\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _cell(table: pd.DataFrame, show: str, **wanted: Any) -> str:
    found = table[(table[list(wanted)] == pd.Series(wanted)).all(axis=1)]
    if len(found) != 1:
        raise SystemExit(f"{len(found)} rows have {wanted}, and a cell needs exactly one.")
    return show.format(**found.iloc[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    page = parser.parse_args().page
    page.write_text(_TABLE.sub(filled, page.read_text(encoding="utf-8")), encoding="utf-8")
