import os
from pathlib import Path

import pytest

if "PYTEST_XDIST_WORKER" in os.environ:  # Each worker has one core, and threads that share a core wait for each other.
    os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1"))


def path_from_environment(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable])


@pytest.fixture(scope="session")
def real_data():
    return path_from_environment("OYSTERFORGE_TEST_DATA")


@pytest.fixture(scope="session")
def blender_program():
    return path_from_environment("OYSTERFORGE_BLENDER")
