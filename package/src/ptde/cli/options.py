"""The command's options. This imports nothing heavy, so that --help is instant."""

import argparse
from pathlib import Path

from ptde import __version__
from ptde.cli.common_options import add_cells, add_design, add_matrix, add_output

_TEST_EXAMPLES = """\
  ptde test cells.h5ad --pseudotime dpt_pseudotime -o genes.tsv
  ptde test cells.zarr --pseudotime time --layer counts --batch sample -o genes.tsv --plots plots
  ptde test filtered_feature_bc_matrix --cell-table slingshot.csv \\
      --pseudotime Lineage1 Lineage2 -o genes.csv
"""
_CONDITION_EXAMPLES = """\
  ptde conditions cells.h5ad --pseudotime time --condition genotype --samples mouse -o genes.tsv
  ptde conditions cells.h5ad --pseudotime time --condition drug --reference vehicle \\
      --samples library --batch donor -o paired.tsv
"""
_LINEAGE_EXAMPLES = """\
  ptde lineages cells.h5ad --pseudotime Lineage1 Lineage2 -o genes.tsv
  ptde lineages cells.h5ad --pseudotime time --weights fate_probabilities --pairwise -o genes.tsv
"""
_SAMPLES = "biological samples, among which a result must recur"


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ptde", description="Find genes that change along single-cell pseudotime."
    )
    parser.add_argument("--version", action="version", version=f"ptde {__version__}")
    parser.set_defaults(condition=None, samples=None, trends=None, modules=None)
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
        add_matrix(command.add_argument_group("matrix"))
        add_cells(command.add_argument_group("cells (a KEY is a column of obs or of --cell-table)"))
        add_design(design := command.add_argument_group("design"))
        add_output(output := command.add_argument_group("output"))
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
        *add_command(
            "lineages", "test each gene for a difference between lineages", _LINEAGE_EXAMPLES
        )
    )
    return parser


def _key_or_none(text: str) -> str | None:
    return None if text.lower() == "none" else text


def _add_test(design: argparse._ArgumentGroup, output: argparse._ArgumentGroup) -> None:
    design.add_argument("--samples", type=_key_or_none, metavar="KEY", help=_SAMPLES)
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
    design.add_argument(
        "--condition", required=True, metavar="KEY", help="groups, or an amount such as age"
    )
    design.add_argument(
        "--samples",
        required=True,
        type=_key_or_none,
        metavar="KEY|none",
        help=f"{_SAMPLES}; none takes cells as the replicates",
    )
    design.add_argument(
        "--reference",
        metavar="GROUP",
        help="what fold changes are relative to (default: the first)",
    )


def _add_lineages(design: argparse._ArgumentGroup, output: argparse._ArgumentGroup) -> None:
    design.add_argument("--samples", type=_key_or_none, metavar="KEY", help=_SAMPLES)
    output.add_argument(
        "--pairwise", action="store_true", help="a row for each gene and pair of lineages"
    )
