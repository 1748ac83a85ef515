"""Run one step of the workflow: step.py MODULE.FUNCTION JSON..., as the rules do.

The JSON objects hold the function's arguments. `snakemake --printshellcmds` shows real ones.
"""

import json
import sys
from importlib import import_module

from ptde.errors import InputError


def main(step: str, *objects: str) -> None:
    module, _, function = step.rpartition(".")
    arguments = {key: value for text in objects for key, value in json.loads(text).items()}
    try:
        getattr(import_module(f"benchmark.{module}"), function)(**arguments)
    except InputError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
