"""The command's options. This imports nothing heavy, so that --help is instant."""

import argparse
from pathlib import Path
from typing import Any

from ptde import __version__

# ptde.inputs.types.Values, which cannot be imported without numba.
VALUES = ("auto", "counts", "linear", "log1p", "log2", "log10")
_TEST_EXAMPLES = """\
  ptde test cells.h5ad --pseudotime dpt_pseudotime -o genes.tsv
  ptde test cells.zarr --pseudotime time --layer counts --batch sample -o genes.tsv --plots plots
  ptde test filtered_feature_bc_matrix --cell-table slingshot.csv \\
      --pseudotime Lineage1 Lineage2 -o genes.csv
"""
_CONDITION_EXAMPLES = """\
  ptde conditions cells.h5ad --pseudotime time --condition genotype --samples mouse -o genes.tsv
  ptde conditions cells.h5ad --pseudotime time --condition drug --reference vehicle \\
      --samples donor -o paired.tsv
  ptde conditions cells.h5ad --pseudotime time --design "~ response * drug" --samples donor -o g.tsv
"""
_LINEAGE_EXAMPLES = """\
  ptde lineages cells.h5ad --pseudotime Lineage1 Lineage2 -o genes.tsv
  ptde lineages cells.h5ad --pseudotime time --weights fate_probabilities --pairwise -o genes.tsv
"""


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ptde", description="Find genes that change along single-cell pseudotime."
    )
    parser.add_argument("--version", action="version", version=f"ptde {__version__}")
    parser.set_defaults(names_samples=False, design=None)
    parser.set_defaults(condition=None, reference=None, samples=None, trends=None, modules=None)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(
        name: str, purpose: str, examples: str, required: str = ""
    ) -> tuple[argparse._ArgumentGroup, argparse._ArgumentGroup]:
        """With the options that all commands share. Returns the groups for its own."""
        command = commands.add_parser(
            name,
            help=purpose,
            usage=f"%(prog)s DATA --pseudotime KEY [KEY ...] {required}-o FILE [options]",
            description=f"{purpose.capitalize()}.",
            epilog=f"examples:\n{examples}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
            prog=f"ptde {name}",
        )
        command.add_argument(
            "-j", "--n-jobs", type=int, metavar="N", help="threads (default: all available cores)"
        )
        command.add_argument(
            "-q", "--quiet", action="store_true", help="print only warnings and errors"
        )
        _add_matrix(command.add_argument_group("matrix"))
        _add_cells(command.add_argument_group("cells (a KEY is a column of obs or of a table)"))
        _add_design(design := command.add_argument_group("design"))
        _add_output(output := command.add_argument_group("output"))
        return design, output

    _add_test(*add_command("test", "test each gene for change along pseudotime", _TEST_EXAMPLES))
    _add_conditions(
        add_command(
            "conditions",
            "test each gene for a difference between conditions, at matched pseudotimes",
            _CONDITION_EXAMPLES,
            "--condition KEY --samples KEY ",
        )[0]
    )
    _add_lineages(
        add_command(
            "lineages", "test each gene for a difference between lineages", _LINEAGE_EXAMPLES
        )[0]
    )
    return parser


class _Samples(argparse.Action):
    """To write out `none` is not the same as to leave the option out."""

    def __call__(self, parser: Any, args: argparse.Namespace, key: Any, flag: Any = None) -> None:
        args.samples, args.names_samples = None if key.lower() == "none" else key, True


def _add_samples(design: argparse._ArgumentGroup, required: bool = False) -> None:
    design.add_argument(
        "--samples",
        required=required,
        action=_Samples,
        metavar="KEY|none",
        help="the individuals, among which a result must recur; none takes cells as the replicates",
    )


def _add_comparison(design: argparse._ArgumentGroup, rows: str) -> None:
    design.add_argument("--pairwise", action="store_true", help=f"a row for each gene and {rows}")
    design.add_argument(
        "--keep-times",
        action="store_true",
        help="compare at equal pseudotimes, and do not match them by what most genes agree on",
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
        help="least weight on a lineage, relative to its leading cells (default: %(default)s)",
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
    group.add_argument(
        "--sample-sheet",
        type=Path,
        metavar="FILE",
        help="CSV or TSV table with a row for each sample, joined on --samples",
    )
    group.add_argument(
        "--sheet-key",
        metavar="KEY",
        help="join it on this instead, as for a row per library and donors as --samples",
    )


def _add_design(group: argparse._ArgumentGroup) -> None:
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


def _add_output(group: argparse._ArgumentGroup) -> None:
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


def _add_test(design: argparse._ArgumentGroup, output: argparse._ArgumentGroup) -> None:
    _add_samples(design)
    design.add_argument(
        "--measured-time",
        action="store_true",
        help="the time was not inferred from these genes, so look for no leak into it",
    )
    output.add_argument("--trends", type=Path, metavar="FILE", help="also write smoothed trends")
    output.add_argument(
        "--modules", type=Path, metavar="FILE", help="also write the discoveries, grouped by trend"
    )
    output.add_argument(
        "--n-modules", type=int, metavar="N", help="how many groups (default: chosen from the data)"
    )


def _add_conditions(design: argparse._ArgumentGroup) -> None:
    compared = design.add_mutually_exclusive_group(required=True)
    compared.add_argument("--condition", metavar="KEY", help="groups, or an amount such as age")
    compared.add_argument("--design", metavar="FORMULA", help='such as "~ response * treatment"')
    _add_list(
        design,
        "--contrast",
        "WORD",
        "of --design: a term or coefficient (default: the last term), or KEY GROUP REFERENCE",
    )
    _add_samples(design, required=True)
    _add_comparison(design, "group, against the reference")
    design.add_argument(
        "--reference",
        metavar="GROUP",
        help="what fold changes are relative to (default: the first)",
    )


def _add_lineages(design: argparse._ArgumentGroup) -> None:
    _add_samples(design)
    _add_comparison(design, "pair of lineages")
