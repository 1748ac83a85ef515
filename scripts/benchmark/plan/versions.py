"""Print, as JSON, the versions of a language and its packages. Runs in a method's environment."""

import json
import platform
import sys
from importlib import metadata


def python_versions(packages: list[str]) -> dict[str, str | None]:
    found: dict[str, str | None] = {"Python": platform.python_version()}
    for package in packages:
        try:
            found[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            found[package] = None
    return found


def r_versions(packages: list[str]) -> dict[str, str | None]:
    from rpy2 import rinterface

    rinterface.initr()
    version = rinterface.evalr(
        'function(name) tryCatch(format(packageVersion(name)), error = function(e) "")'
    )
    return {"R": version("base")[0]} | {name: version(name)[0] or None for name in packages}


if __name__ == "__main__":
    language, *names = sys.argv[1:]
    print("\n" + json.dumps((r_versions if language == "R" else python_versions)(names)))
