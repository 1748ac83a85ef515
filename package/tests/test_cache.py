"""The compile cache, on a copy of the package that holds only one tiny kernel."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import ptde
from ptde._compiled import fingerprint

KERNEL = """
from ptde._compiled.jit import kernel
from ptde.lower.callee import shifted

@kernel
def answer(point):
    return shifted(point.x)
"""
CALLEE = """
from ptde._compiled.jit import routine

@routine
def shifted(x):
    return x + 1
"""
PROGRAM = """
from collections import namedtuple
from ptde.upper.caller import answer
Point = namedtuple("Point", "{fields}")
{before}
print(answer(Point(x=10, y=20)), "loaded" if answer.stats.cache_hits else "compiled")
"""


class Install:
    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "cache"
        self.callee = folder / "ptde/lower/callee.py"

    def start(self, fields="x y", before="", **environment):
        environment = {"NUMBA_CACHE_DIR": str(self.cache), **environment}
        return subprocess.Popen(
            [sys.executable, "-B", "-c", PROGRAM.format(fields=fields, before=before)],
            env={**os.environ, "PYTHONPATH": str(self.folder), **environment},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, **options):
        printed, self.said = self.start(**options).communicate()
        return printed.strip() or self.said

    def entries(self):
        return [path for path in self.cache.rglob("*") if path.is_file()]


@pytest.fixture(scope="module")
def compiled_once(tmp_path_factory):
    install = Install(tmp_path_factory.mktemp("first"))
    package = install.folder / "ptde"
    shutil.copytree(Path(ptde.__file__).parent / "_compiled", package / "_compiled")
    files = {"__init__.py": "", "upper/caller.py": KERNEL, "lower/callee.py": CALLEE}
    for name, source in files.items():
        (package / name).parent.mkdir(exist_ok=True)
        (package / name).write_text(source)
    racing = [install.start() for _ in range(2)]
    assert [process.communicate()[0].split()[0] for process in racing] == ["11", "11"]
    return install


@pytest.fixture
def install(compiled_once, tmp_path):
    """The same source and cache in another place, with new dates."""
    shutil.copytree(compiled_once.folder, tmp_path / "copy", copy_function=shutil.copyfile)
    return Install(tmp_path / "copy")


def test_another_copy_loads_the_entry_that_racing_processes_left(install):
    assert install.run() == "11 loaded"
    assert install.said == ""
    assert len(install.entries()) == 1


def test_an_edit_to_a_callee_in_another_folder_recompiles(install):
    install.callee.write_text(CALLEE.replace("+ 1", "+ 2"))
    assert install.run() == "12 compiled"
    assert "Compiling ptde" in install.said


def test_an_upgrade_under_a_running_process_does_not_store_old_code_as_new(install):
    shutil.rmtree(install.cache)
    upgrade = f"open({str(install.callee)!r}, 'w').write({CALLEE.replace('+ 1', '+ 2')!r})"
    assert install.run(before=upgrade) == "11 compiled"
    assert install.run() == "12 compiled"


def test_reordered_fields_of_an_argument_recompile(install):
    assert install.run(fields="y x") == "11 compiled"


def test_a_folder_that_cannot_be_made_leaves_no_stale_code_elsewhere(install):
    blocked = str(install.callee / "cache")  # permissions would not stop root
    assert install.run(NUMBA_CACHE_DIR=blocked) == "11 compiled"
    assert "Set NUMBA_CACHE_DIR" in install.said
    install.callee.write_text(CALLEE.replace("+ 1", "+ 2"))
    assert install.run(NUMBA_CACHE_DIR=blocked) == "12 compiled"


def test_a_write_that_fails_midway_only_warns(install):
    pytest.importorskip("resource", reason="a limit on file size stands in for a full quota")
    shutil.rmtree(install.cache)
    quota = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert install.run(before=quota) == "11 compiled"
    assert "cannot be kept" in install.said
    assert install.run() == "11 compiled"
    assert install.run() == "11 loaded"


def test_a_numba_without_the_private_names_costs_only_time(install):
    moved = "from numba.core.compiler import CompileResult as C; del C._rebuild, C._reduce"
    assert install.run(before=moved) == "11 compiled"
    assert "install an older numba" in install.said


def test_only_the_cache_reaches_into_numba():
    """The rest is written against numba's documented interface for extensions."""
    package = Path(ptde.__file__).parent
    uses = {
        path.name
        for path in package.rglob("*.py")
        if re.search(r"numba\.core\b(?! import cgutils$)", path.read_text("utf-8"), re.MULTILINE)
    }
    assert uses == {"cache.py"}


@pytest.mark.parametrize("damage", [lambda _: b"", lambda data: data[:900] + b"??" + data[902:]])
def test_a_damaged_entry_is_compiled_again_and_replaced(install, damage):
    (entry,) = install.entries()
    damaged = damage(entry.read_bytes())
    entry.write_bytes(damaged)
    assert install.run() == "11 compiled"
    assert install.entries() == [entry]
    assert entry.read_bytes() != damaged


@pytest.mark.parametrize("change", [{"NUMBA_CPU_NAME": "generic"}, {"NUMBA_BOUNDSCHECK": "1"}])
def test_each_processor_and_setting_has_its_own_folder(install, change):
    assert install.run(**change) == "11 compiled"
    folders = {entry.parent.name for entry in install.entries()}
    assert len(folders) == 2
    assert all(numba.__version__ in name for name in folders)


@pytest.mark.parametrize(
    "statement",
    [
        "from ptde.lower.callee import shifted",
        "from ptde.lower import (\n    other,\n    callee as renamed,\n)",
        "import os, ptde.lower.callee",
        "from ..lower.callee import *",
        "from . import shifted",
        "from ptde import shifted",
        "try:\n    pass\nexcept ImportError:\n    from ..lower import callee",
        "def constant():\n    import ptde.lower.callee as callee",
    ],
)
def test_every_form_of_import_is_followed(tmp_path, monkeypatch, statement):
    package = tmp_path / "ptde"
    monkeypatch.setattr(fingerprint, "_PACKAGE", package)
    for folder in ("upper", "lower"):
        (package / folder).mkdir(parents=True)
    (package / "upper/caller.py").write_text(statement)
    (package / "upper/__init__.py").write_text("from ptde.lower.callee import shifted")
    (package / "__init__.pyi").write_text("from .lower.callee import shifted")

    def digest(callee, unrelated):
        (package / "lower/callee.py").write_text(f"import ptde.upper.caller\nshifted = {callee}")
        (package / "lower/unrelated.py").write_text(f"x = {unrelated}")
        try:
            return fingerprint.source_digest("ptde.upper.caller", package / "upper/caller.py")
        finally:
            for memory in (fingerprint.source_digest, fingerprint._read, fingerprint._files):
                memory.cache_clear()

    assert digest(1, 1) == digest(1, 2) != digest(2, 1)
