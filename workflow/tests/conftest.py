import os
from pathlib import Path

import pytest
from support import Project, make_case


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("PTDE_TEST_DATA", ""))
    if not (folder / "pancreas_15958genes.h5ad").is_file():
        pytest.skip("PTDE_TEST_DATA does not name the folder of real data sets")
    return folder.resolve()


@pytest.fixture(scope="session")
def case(tmp_path_factory):
    """The folder of a small simulation with two batches."""
    return make_case(tmp_path_factory.mktemp("case"), "fitted", 150, 250, batches=2)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "a project")
