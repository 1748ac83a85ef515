"""Try an adapter on a tiny simulation, and say what is wrong with it."""

import argparse
import sys
from pathlib import Path

from benchmark.checking import check
from benchmark.errors import BenchmarkError
from benchmark.plan import config

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", help="an adapter file, a shipped method, or a name in the config")
    parser.add_argument("--config", type=Path, help="where to look for the method's own settings")
    arguments = parser.parse_args()
    try:
        entries = (
            config.validated(config.read(arguments.config)).methods if arguments.config else []
        )
        named = [vars(entry) for entry in entries if entry.name == arguments.method]
        print(check(named[0] if named else {"name": "method", "adapter": arguments.method}))
    except (BenchmarkError, OSError) as error:
        sys.exit(f"FAILED: {error}")
