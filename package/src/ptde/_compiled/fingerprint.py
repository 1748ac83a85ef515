"""A digest of all the source that a kernel can depend on.

numba watches only a kernel's own file, and so misses an edit to a callee or a constant elsewhere.
"""

import hashlib
import re
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# Parsing would add a tenth of a second to every start. Text that only looks like this does no harm.
_IMPORT = re.compile(r"^ *(?:from +(\S+) +)?import +(\((?:#.*|[^)])*\)|.*)", re.MULTILINE)


@cache
def source_digest(module: str, path: Path) -> str:
    """Covers a module and every ptde module that it imports, however indirectly.

    Names and contents go in, but no location or date, so another copy of the source shares it.
    """
    found, waiting = {}, [(module, path)]
    while waiting:
        name, file = waiting.pop()
        if (name, file.name) not in found:
            found[name, file.name], imported = _read(name, file)
            waiting += imported
    return hashlib.sha256(repr(sorted(found.items())).encode()).hexdigest()


@cache
def _read(module: str, path: Path) -> tuple[str, list[tuple[str, Path]]]:
    """The digest of one file, and the modules of ours that it imports, with their files."""
    source = path.read_bytes()
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    names = _imported(source.decode(errors="replace"), package)
    files = [(name, file) for name in names for file in _files(name)]
    return hashlib.sha256(source).hexdigest(), files


def _imported(source: str, package: str) -> Iterator[str]:
    for origin, listed in _IMPORT.findall(source):
        names = re.findall(r"\w[\w.]*", listed)
        if origin:
            origin = resolve_name(origin, package)
            names = [origin, *(f"{origin}.{name}" for name in names)]  # these may be modules
        yield from names


@cache
def _files(module: str) -> list[Path]:
    top, *rest = module.split(".")
    if top != _PACKAGE.name:
        return []
    path = _PACKAGE.joinpath(*rest)
    # A stub lists what lazy_loader imports for its package.
    candidates = (path.with_suffix(".py"), path / "__init__.py", path / "__init__.pyi")
    return [file for file in candidates if file.is_file()]
