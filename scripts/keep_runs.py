"""Put a config's finished runs into an archive, which other configs can name as `kept`."""

import argparse
import sys
from pathlib import Path

from benchmark.errors import BenchmarkError
from benchmark.plan import config
from benchmark.plan.plan import Plan
from benchmark.runner import kept
from benchmark.storage import read_json

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("archive", type=Path, help="the .zip file to write")
    arguments = parser.parse_args()
    try:
        plan = Plan(config.read(arguments.config) | {"kept": None})
        # ptde's own runs are left out: its version does not follow its source.
        paths = [path for run in plan.runs if not run.method.is_ours for path in plan.records(run)]
        kept.write(map(read_json, paths), arguments.archive)
    except (BenchmarkError, OSError) as error:
        sys.exit(f"Error: {error}")
