"""The add-on's buttons and sliders, timed through their operators and properties.

    python benchmarks/addon.py [--tiny]

Each time includes Blender's update of the scene, but not the drawing of the window.
"""

import argparse
import itertools
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import bpy

from oysterforge import blender_addon
from oysterforge.blender_addon.storage import store

TINY = {"render.width": 32, "render.height": 32, "shell.shapes": 2, "shell.points": 12, "camera.scale": 60}
EXTRAS = {"render.depth": True, "render.normals": True, "render.water_free": True, "camera.baseline_mm": 60}


def main(scratch: Path, tiny: bool) -> None:
    def measure(name: str, action: Callable[[], object], repeats: int, target_ms: float | None = None) -> float:
        times, started_cpu, repeats = [], time.process_time(), 1 if tiny else repeats
        for _ in range(repeats):
            started = time.perf_counter()
            action()
            bpy.context.view_layer.update()
            times.append(1000 * (time.perf_counter() - started))
        median, cpu = statistics.median(times), 1000 * (time.process_time() - started_cpu) / repeats
        line = f"{name:38} first {times[0]:6.0f}  median {median:7.1f}  worst {max(times):6.0f}  mean CPU {cpu:7.1f} ms"
        print(
            line + (f"  {median / target_ms:.2f} of the {target_ms:g} ms target" if target_ms else ""), file=sys.stderr
        )
        return cpu

    bpy.ops.wm.read_homefile(use_empty=True)
    blender_addon.register()
    scene, ops, state = bpy.context.scene, bpy.ops.oysterforge, bpy.context.scene.oysterforge
    store(scene, {"reef.bare_share": 0} | (TINY if tiny else {}))
    state.output, state.mesh_output = str(scratch / "dataset"), str(scratch / "meshes")
    values = itertools.count()

    def drag() -> None:
        state.shell.mu1 = next(values)

    def drag_water() -> None:
        state.water.turbidity = (0.3 + next(values) / 200,) * 2

    def export() -> None:
        ops.new_folder()
        ops.export()

    ops.add_oyster()
    measure("Drag a shell slider", drag, 50, target_ms=30)
    measure("Export the oyster as a mesh", lambda: ops.export_meshes(selected=True), 2)
    measure("Variations", ops.variations, 2)
    ops.remove_variations()
    measure("Scatter the next frame", lambda: ops.scatter(step=1), 10)
    measure("Scatter the next frame and preview", lambda: (ops.scatter(step=1), ops.preview()), 5, target_ms=2000)
    measure("  then drag a water slider", drag_water, 20, target_ms=100)
    measure("Nine frames", ops.preview_grid, 1)
    measure("  then drag a water slider", drag_water, 20, target_ms=100)
    plain = measure("Export", export, 3)
    store(scene, EXTRAS)
    extras = measure("  in stereo, with every extra picture", export, 3)
    print(f"{'':38} {extras / plain:.2f} times a plain frame", file=sys.stderr)
    store(scene, {key: type(value)() for key, value in EXTRAS.items()})
    measure("Step to the next frame", ops.step, 10)

    state.reef.count = crowd = 10 if tiny else 500
    measure(f"Scatter {crowd} oysters", lambda: ops.scatter(step=1), 5, target_ms=1000)
    measure("  then preview", ops.preview, 2)
    measure("  then drag a water slider", drag_water, 20, target_ms=100)
    measure("  then drag a shell slider", drag, 20, target_ms=30)
    if not tiny:
        store(scene, {"render.width": 1280, "render.height": 720, "render.samples": 1, "render.denoise": False})
    measure(f"  then preview at {state.render.width} × {state.render.height}", ops.preview, 1)
    measure("  then drag a water slider", drag_water, 20, target_ms=100)
    ops.new_folder()
    measure("  then start a batch", ops.render_batch, 1)
    blender_addon.unregister()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="only show that it runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 1)  # Cycles prints from C
        main(Path(folder), options.tiny)
