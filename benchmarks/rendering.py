"""Rendering speed: where a frame's time goes, and how it compares in one run with BlenderProc 2.8 and another release.

    rendering.py [--blenderproc COMMAND] [--release COMMAND] [--frames 200]
    rendering.py --tiny

BlenderProc needs OpenImageIO in its Python, since it runs our scene builder.
Each time is given on the clock and in processor seconds. On a busy machine only the second means anything.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import bpy
import numpy as np
from PIL import Image

from oysterforge.blender_addon.cycles_render import Overrides, labelled_rendering, render_passes
from oysterforge.blender_addon.frame import finish_frame, write_frame
from oysterforge.blender_addon.narrowing import current_context
from oysterforge.blender_addon.scene import build_frame, reef_world
from oysterforge.blender_addon.shots import render_shots
from oysterforge.shared.dataset import DatasetFolder
from oysterforge.shared.layout import frame_conditions
from oysterforge.shared.optics import to_srgb
from oysterforge.shared.settings_files import load_preset

OURS = (sys.executable, "-m", "oysterforge.trainer")
QUALITY_FRAMES = 6
# How Cycles' status line begins in each stage. Denoising has no line of its own.
STAGES = {"Synchronizing": "scene sync", "Updating Scene BVH": "BVH", "Sample": "sampling", "Finished": "read back"}


def split(preset: str, frames: int, out: Path) -> None:
    """Processor time of each stage. Each frame is rendered without the denoiser too, which tells its cost."""
    scene, settings, seconds = current_context().scene, load_preset(preset), defaultdict[str, float](float)
    stage, started = "", 0.0

    def begin(name: str) -> None:
        nonlocal stage, started
        seconds[stage] += time.process_time() - started
        stage, started = name, time.process_time()

    def follow(status: str, *_: object) -> None:
        name = next((name for words, name in STAGES.items() if f"| {words}" in status), "scene sync")
        begin(name if scene.cycles.use_denoising else "undenoised" * (name == "sampling"))

    bpy.app.handlers.render_stats.append(follow)
    with labelled_rendering(scene, settings):
        for index in range(frames):
            begin("build")
            build_frame(scene, settings, index)
            begin("scene sync")
            shots = render_shots(scene, settings, index)
            begin("water, camera, labels")
            frame = finish_frame(shots, settings, index)
            begin("files")
            write_frame(DatasetFolder(out), "frame", frame, with_depth=False)
            begin("")
            with Overrides() as overrides:
                overrides.set(scene.cycles, use_denoising=False)
                render_shots(scene, settings, index)
    bpy.app.handlers.render_stats.remove(follow)
    sampling = seconds.pop("undenoised", seconds["sampling"])
    stages = {**seconds, "sampling": sampling, "denoising": seconds["sampling"] - sampling}
    report(f"{preset}, ms: " + ", ".join(f"{name} {1000 * t / frames:.0f}" for name, t in stages.items() if name))


def seconds_a_frame(program: Sequence[str], preset: str, frames: int, out: Path) -> np.ndarray:
    """Of the whole command, from Blender's start to the contact sheet. Windows counts no processor time of children."""

    def now() -> np.ndarray:
        return np.array([time.perf_counter(), os.times().children_user + os.times().children_system])

    started = now()
    subprocess.run(
        [*program, "render", out, f"--count={frames}", f"--preset={preset}"], check=True, capture_output=True
    )
    return (now() - started) / frames


def blenderproc_seconds_a_frame(command: str, out: Path, count: int, samples: int) -> np.ndarray:
    """Without its start and its first frame, which favours it."""
    script = Path(__file__).with_name("blenderproc_scenes.py")
    subprocess.run(
        [*shlex.split(command), script, out, "paper", str(count), str(samples)], check=True, capture_output=True
    )
    return np.diff(np.load(out / "finished.npy"), axis=0).mean(0)


def plain_renders() -> np.ndarray:
    """The paper's scenes as 8-bit sRGB, before water and camera effects."""
    scene, settings, pictures = current_context().scene, load_preset("paper"), []
    with labelled_rendering(scene, settings):
        for index in range(QUALITY_FRAMES):
            build_frame(scene, settings, index)
            pictures.append(render_passes(scene, {}, reef_world(frame_conditions(settings, index).sky)).colour)
    return (255 * to_srgb(np.array(pictures)).clip(0, 1)).round()


def psnr(pictures: np.ndarray, reference: np.ndarray) -> float:
    return float(np.mean(10 * np.log10(255**2 / np.square(pictures - reference).mean((1, 2, 3)))))


def beside_blenderproc(blenderproc: str, frames: int, scratch: Path) -> None:
    ours = seconds_a_frame(OURS, "paper", frames, scratch / "ours")
    tuned = blenderproc_seconds_a_frame(blenderproc, scratch / "tuned", 21, samples=4)
    report_speed("oysterforge", ours)
    report_speed("BlenderProc, 4 samples", tuned, ours)
    report_speed("BlenderProc, defaults", blenderproc_seconds_a_frame(blenderproc, scratch / "default", 3, 0), ours)
    blenderproc_seconds_a_frame(blenderproc, scratch / "reference", QUALITY_FRAMES, samples=256)
    theirs, reference = (
        np.array([Image.open(path).convert("RGB") for path in sorted(scratch.glob(f"{name}/images/*.png"))], float)
        for name in ("tuned", "reference")
    )
    report(
        f"PSNR: ours {psnr(plain_renders(), reference):.1f} dB, theirs {psnr(theirs[:QUALITY_FRAMES], reference):.1f}"
    )


def beside_release(release: str, frames: int, scratch: Path) -> None:
    ours = seconds_a_frame(OURS, "mixed", frames, scratch / "mixed")
    report_speed("mixed", ours)
    report_speed("the other's reef", seconds_a_frame(shlex.split(release), "reef", frames, scratch / "reef"), ours)


def report_speed(name: str, seconds: np.ndarray, ours: np.ndarray | None = None) -> None:
    ratios = "" if ours is None else "; {:.2f} and {:.2f} times ours".format(*seconds / ours)
    report(f"{name:24}{seconds[0]:.3f} s a frame, {seconds[1]:.3f} processor seconds{ratios}")


def report(line: str) -> None:
    print(line, file=sys.stderr)  # Blender fills standard output


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--blenderproc", help="the command that runs a BlenderProc script, such as 'blenderproc run'")
    parser.add_argument("--release", help="the oysterforge command of another release, whose reef to set beside mixed")
    parser.add_argument("--frames", type=int, default=200)
    parser.add_argument("--tiny", action="store_true", help="only check that this runs")
    options = parser.parse_args()
    bpy.ops.wm.read_homefile(use_empty=True)
    with tempfile.TemporaryDirectory() as folder:
        for name in ("paper", "mixed"):
            split(name, 1 if options.tiny else options.frames // 10, Path(folder, "split"))
        if options.release:
            beside_release(options.release, options.frames, Path(folder))
        if options.blenderproc:
            beside_blenderproc(options.blenderproc, options.frames, Path(folder))
