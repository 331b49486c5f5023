"""The add-on's buttons and sliders, timed through their operators and properties.

    python benchmarks/addon.py

Each time includes Blender's update of the scene, but not the drawing of the window.
"""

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


def measure(name: str, action: Callable[[], object], repeats: int, target_ms: float | None = None) -> None:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        bpy.context.view_layer.update()
        times.append(1000 * (time.perf_counter() - started))
    median = statistics.median(times)
    target = f"  {median / target_ms:.2f} of the {target_ms:g} ms target" if target_ms else ""
    print(f"{name:36} first {times[0]:6.0f}  median {median:6.1f}  worst {max(times):6.0f} ms{target}", file=sys.stderr)


def main(scratch: Path) -> None:
    bpy.ops.wm.read_homefile(use_empty=True)
    blender_addon.register()
    ops, state = bpy.ops.oysterforge, bpy.context.scene.oysterforge
    state.output, state.reef.bare_share = str(scratch / "dataset"), 0
    values = itertools.count()

    def drag() -> None:
        state.shell.mu1 = next(values)

    ops.add_oyster()
    measure("Drag a slider", drag, 50, target_ms=30)
    measure("Variations", ops.variations, 5)
    ops.remove_variations()
    measure("Scatter the next frame", lambda: ops.scatter(step=1), 10)
    measure("Scatter the next frame and preview", lambda: (ops.scatter(step=1), ops.preview()), 10, target_ms=2000)
    measure("Export", ops.export, 3)
    measure("Step to the next frame", ops.step, 10)

    state.reef.count = 500
    measure("Scatter 500 oysters", lambda: ops.scatter(step=1), 10, target_ms=1000)
    measure("  then preview", ops.preview, 2)
    measure("  then drag a slider", drag, 20, target_ms=30)
    ops.new_folder()
    measure("  then start a batch", ops.render_batch, 1)
    blender_addon.unregister()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 1)  # Cycles prints from C
        main(Path(folder))
