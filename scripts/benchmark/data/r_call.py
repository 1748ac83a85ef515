"""Call a function of an R file through rpy2, in the workflow's R. Arguments cross as R values."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmark.plan.environment import Environment


def call(file: Path, function: str, **arguments: Any) -> None:
    r = Environment("R")
    request = json.dumps(arguments, default=str)
    subprocess.run(
        r.command(__name__, file, function), input=request, env=r.environ(), text=True, check=True
    )


if __name__ == "__main__":
    from rpy2 import robjects

    from benchmark.runner.r_worker import to_r

    robjects.r["source"](sys.argv[1], encoding="UTF-8")
    robjects.r["do.call"](sys.argv[2], to_r(json.load(sys.stdin)))
