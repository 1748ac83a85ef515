import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets, which the repository does not ship."""
    folder = os.environ.get("PTDE_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set PTDE_TEST_DATA to the folder of real data sets")
    return Path(folder)
