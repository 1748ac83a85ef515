"""Run one step of the workflow, as the rules do: step.py MODULE.FUNCTION --ARGUMENT VALUE ...

Paths and text are given as they are, and anything else as JSON, checked against the function's
types. `snakemake --printshellcmds` shows real commands.
"""

import sys
from importlib import import_module
from pathlib import Path
from typing import get_type_hints

from pydantic import TypeAdapter

from benchmark.errors import BenchmarkError


def main(step: str, *words: str) -> None:
    module, _, name = step.rpartition(".")
    function = getattr(import_module(f"benchmark.{module}"), name)
    types, arguments = get_type_hints(function), {}
    for flag, text in zip(words[::2], words[1::2], strict=True):
        key = flag.removeprefix("--").replace("-", "_")
        kind = types[key]
        arguments[key] = (
            kind(text) if kind in (str, Path) else TypeAdapter(kind).validate_json(text)
        )
    try:
        function(**arguments)
    except BenchmarkError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
