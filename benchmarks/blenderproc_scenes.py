import blenderproc as bproc  # BlenderProc insists on being the first import

# isort: split
# Renders oysterforge's scenes with BlenderProc, for rendering.py: OUT PRESET COUNT SAMPLES (0 for its defaults).

import importlib.machinery
import importlib.util
import sys
import time
from pathlib import Path

import bpy
import numpy as np

spec = importlib.machinery.ModuleSpec("checkout", None, is_package=True)
spec.submodule_search_locations = [str(Path(__file__).resolve().parents[1])]
sys.modules["checkout"] = importlib.util.module_from_spec(spec)
scenes = importlib.import_module("checkout.blender_addon.scene")
layout = importlib.import_module("checkout.shared.layout")
objects = importlib.import_module("checkout.blender_addon.objects")

out, preset, count, samples = Path(sys.argv[-4]), sys.argv[-3], int(sys.argv[-2]), int(sys.argv[-1])
settings = importlib.import_module("checkout.shared.settings_files").load_preset(preset)
bproc.init()
scene = bpy.context.scene
scene.view_settings.view_transform = "Standard"
bproc.camera.set_resolution(settings.render.width, settings.render.height)
if samples:
    bproc.renderer.set_max_amount_of_samples(samples)
    bproc.renderer.set_noise_threshold(0)
bproc.renderer.enable_depth_output(activate_antialiasing=False)
bproc.renderer.enable_segmentation_output(map_by=["category_id", "instance"], default_values={"category_id": 0})
scene.frame_end = 1

out.mkdir(parents=True)
finished = []
for index in range(count):
    scenes.build_frame(scene, settings, index)
    scene.world = scenes.reef_world(layout.frame_conditions(settings, index).sky)
    for oyster_id, obj in objects.number_oysters(scene).items():
        obj.pass_index, obj["category_id"] = oyster_id, 1
    data = bproc.renderer.render()
    bproc.writer.write_coco_annotations(
        str(out), data["instance_segmaps"], data["instance_attribute_maps"], data["colors"], "PNG"
    )
    np.save(out / f"depth{index}.npy", data["depth"][0])
    finished.append((time.time(), time.process_time()))
np.save(out / "finished.npy", finished)
