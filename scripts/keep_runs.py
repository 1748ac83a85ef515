"""Add a config's finished runs to a folder, which any config can then name as `kept`."""

import argparse
import sys
from pathlib import Path

from benchmark.errors import BenchmarkError
from benchmark.keeping import keep
from benchmark.plan import config
from benchmark.plan.plan import Plan

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("folder", type=config.kept_folder)
    parser.add_argument(
        "--prune", action="store_true", help="if every run has finished, delete all other answers"
    )
    arguments = parser.parse_args()
    try:
        plan = Plan(config.read(arguments.config) | {"kept": None})  # the folder may be new
        print(keep(plan, arguments.folder, arguments.prune))
    except (BenchmarkError, OSError) as error:
        sys.exit(f"Error: {error}")
