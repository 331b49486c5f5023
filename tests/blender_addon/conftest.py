import bpy
import pytest


@pytest.fixture(autouse=True)
def scene():
    """Each test starts from an empty file."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    return bpy.context.scene
