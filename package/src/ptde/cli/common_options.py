"""The options that every command takes."""

import argparse
from pathlib import Path

# ptde.inputs.types.Values, which cannot be imported without numba.
VALUES = ("auto", "counts", "linear", "log1p", "log2", "log10")


def _add_list(group: argparse._ActionsContainer, flag: str, item: str, help: str) -> None:
    """An option that takes several values, at once or by being repeated."""
    group.add_argument(flag, nargs="+", action="extend", default=[], metavar=item, help=help)


def add_matrix(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "data",
        type=Path,
        metavar="DATA",
        help=".h5ad, Zarr store, 10x folder or .h5, or a CSV or TSV matrix (may be .gz)",
    )
    source = group.add_mutually_exclusive_group()
    source.add_argument("--layer", metavar="NAME", help="test this layer instead of X")
    source.add_argument("--use-raw", action="store_true", help="test .raw instead of X")
    group.add_argument(
        "--values",
        choices=VALUES,
        default="auto",
        help="what the matrix holds, where that cannot be told (default: auto)",
    )
    group.add_argument(
        "--cells-in",
        choices=("rows", "columns"),
        help="orientation of a text matrix (default: worked out from the cell names)",
    )
    _add_list(group, "--genes", "GENE", "test only these genes")
    group.add_argument(
        "--genes-file", type=Path, metavar="FILE", help="the same, from a file with a gene a line"
    )
    group.add_argument(
        "--min-cells",
        type=int,
        default=5,
        metavar="N",
        help="skip genes detected in fewer cells (default: %(default)s)",
    )


def add_cells(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--pseudotime",
        nargs="+",
        action="extend",
        required=True,
        metavar="KEY",
        help="one key for each lineage, or an obsm key with a column for each",
    )
    _add_list(group, "--time-order", "LABEL", "the order of time points that are text")
    _add_list(group, "--weights", "KEY", "lineage weights or fate probabilities, in the same forms")
    group.add_argument(
        "--min-weight",
        type=float,
        default=0.5,
        metavar="W",
        help="weight from which a cell is on a lineage (default: %(default)s)",
    )
    group.add_argument(
        "--cell-table",
        type=Path,
        metavar="FILE",
        help="CSV or TSV table of per-cell values, joined by cell name",
    )
    group.add_argument(
        "--cell-column",
        metavar="NAME",
        help="its column of cell names (default: the one that matches the data)",
    )
    group.add_argument(
        "--skip-unlisted",
        action="store_true",
        help="leave out cells that the table lacks, instead of stopping",
    )


def add_design(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--depth",
        default="auto",
        metavar="auto|none|KEY",
        help="sequencing depth: scored from the matrix (default), ignored, or given",
    )
    _add_list(group, "--covariate", "KEY", "adjust for these: text as groups, numbers as amounts")
    _add_list(group, "--batch", "KEY", "adjust for these as groups, even if they are numbers")
    _add_list(group, "--amount", "KEY", "adjust for these as amounts, even if they are whole")
    group.add_argument(
        "--min-fold-change",
        type=float,
        default=1.0,
        metavar="RATIO",
        help="test for a change larger than this, such as 1.5 (default: any change)",
    )


def add_output(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="FILE",
        help="results: .tsv, .csv or .txt (with .gz to compress), .xlsx, or - for standard output",
    )
    group.add_argument(
        "--plots", type=Path, metavar="FOLDER", help="also draw the top genes and checks"
    )
    group.add_argument(
        "--plot-format", choices=("png", "pdf", "svg"), default="png", help="(default: png)"
    )
