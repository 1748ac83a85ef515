"""The command's options. This imports nothing heavy, so that --help is instant."""

import argparse
import re
from pathlib import Path

from ptde import __version__

_EXAMPLES = """\
examples:
  ptde test cells.h5ad --pseudotime dpt_pseudotime -o genes.tsv
  ptde test cells.zarr --pseudotime time --layer counts --batch sample -o genes.tsv --plots plots
  ptde test filtered_feature_bc_matrix --cell-table slingshot.csv \\
      --pseudotime Lineage1 Lineage2 -o genes.csv
"""


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ptde", description="Find genes that change along single-cell pseudotime."
    )
    parser.add_argument("--version", action="version", version=f"ptde {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    test = commands.add_parser(
        "test",
        help="test each gene for association with pseudotime",
        usage="%(prog)s DATA --pseudotime KEY [KEY ...] -o FILE [options]",
        description="Test each gene for association with pseudotime.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
        prog="ptde test",
    )
    _add_matrix(test.add_argument_group("matrix"))
    _add_cells(test.add_argument_group("cells (a KEY is a column of obs or of --cell-table)"))
    _add_adjustment(test.add_argument_group("adjustment"))
    _add_output(test.add_argument_group("output"))
    test.add_argument(
        "-j", "--n-jobs", type=int, metavar="N", help="threads (default: all available cores)"
    )
    test.add_argument("-q", "--quiet", action="store_true", help="print only warnings and errors")
    return parser


def in_option_terms(message: str) -> str:
    """Reword a message of the library's, which names Python arguments."""
    message = message.replace("`depth` to None", "`depth` to none")
    message = message.replace("use an ordered categorical", "give --time-order")
    return re.sub(
        r"`(layer|use_raw|genes|depth|pseudotime|weights|min_weight|min_cells|n_jobs|covariate)s?`",
        lambda name: "--" + name[1].replace("_", "-"),
        message,
    )


def _add_list(group: argparse._ActionsContainer, flag: str, item: str, help: str) -> None:
    """An option that takes several values, at once or by being repeated."""
    group.add_argument(flag, nargs="+", action="extend", default=[], metavar=item, help=help)


def _add_matrix(group: argparse._ArgumentGroup) -> None:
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


def _add_cells(group: argparse._ArgumentGroup) -> None:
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


def _add_adjustment(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--depth",
        default="auto",
        metavar="auto|none|KEY",
        help="sequencing depth: scored from the matrix (default), ignored, or given",
    )
    _add_list(group, "--covariate", "KEY", "adjust for these: text as groups, numbers as amounts")
    _add_list(group, "--batch", "KEY", "adjust for these as groups, even if they are numbers")


def _add_output(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="FILE",
        help="results: .tsv, .csv or .txt, with .gz to compress, or - for standard output",
    )
    group.add_argument("--trends", type=Path, metavar="FILE", help="also write smoothed trends")
    group.add_argument(
        "--plots", type=Path, metavar="FOLDER", help="also draw top genes, heatmap, QQ and depth"
    )
    group.add_argument(
        "--plot-format", choices=("png", "pdf", "svg"), default="png", help="(default: png)"
    )
