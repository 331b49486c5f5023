import bpy
import numpy as np
import pytest

from oysterforge import blender_addon
from oysterforge.blender_addon.storage import store
from oysterforge.blender_addon.ui import viewer

# A small reef in plain view that renders in a moment, whatever the defaults are.
QUICK = {
    "render.width": 64,
    "render.height": 48,
    "render.samples": 1,
    "render.denoise": False,
    "reef.count": 12,
    "reef.density": 150,
    "reef.bare_share": 0,
    "clutter.presence": 0,
    "camera.scale": 20,
    "camera.tilt": 0,
    "camera.distortion": 0,
    "labels.min_visible": 0,
    "labels.min_area": 0,
    "labels.min_contrast": 0,
    "labels.live": True,
    "labels.gaping": True,
    "labels.empty": True,
    "batch.count": 2,
    "batch.workers": 1,
}


@pytest.fixture
def ops(scene):
    """The enabled add-on's operators."""
    blender_addon.register()
    yield bpy.ops.oysterforge
    blender_addon.unregister()


@pytest.fixture
def state(scene, ops, tmp_path):
    """What the panels edit, set for quick frames."""
    store(scene, QUICK)
    scene.oysterforge.output = str(tmp_path / "dataset")
    return scene.oysterforge


@pytest.fixture
def shown_pixels(ops):
    """Gives the pixels that the Image Editor shows of a layer."""

    def pixels(layer):
        ops.show_layer(layer=layer)
        image = viewer.viewer_image()
        rgba = np.array(image.pixels[:]).reshape(image.size[1], image.size[0], 4)
        return (rgba[::-1, :, :3] * 255).round().astype(np.uint8)

    return pixels
