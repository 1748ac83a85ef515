"""Delete the records of a config's failed runs, so that the workflow runs them again."""

import argparse
import sys
from pathlib import Path

from benchmark.errors import BenchmarkError
from benchmark.plan import config
from benchmark.plan.plan import Plan
from benchmark.storage import read_json


def forget_failures(plan: Plan) -> None:
    for path in (path for run in plan.runs for path in plan.records(run) if path.exists()):
        # A method that is not installed runs by itself once it is.
        if (status := read_json(path)["status"]) not in ("ok", "not_installed"):
            print(f"Forgetting {path} ({status})")
            path.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    try:
        forget_failures(Plan(config.read(parser.parse_args().config)))
    except (BenchmarkError, OSError) as error:
        sys.exit(f"Error: {error}")
