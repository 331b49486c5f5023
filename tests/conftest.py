import os
from pathlib import Path

import pytest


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
