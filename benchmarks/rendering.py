"""Rendering speed and quality beside BlenderProc 2.8, on the same scenes.

python benchmarks/rendering.py [--blenderproc COMMAND]
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from oysterforge.shared.layout import frame_conditions
from oysterforge.shared.optics import to_srgb
from oysterforge.shared.settings_files import load_preset

QUALITY_FRAMES = 6


def seconds_a_frame(out: Path, count: int, *options: str) -> float:
    """The whole command, from Blender's start to the contact sheet."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "oysterforge.trainer", "render", str(out), f"--count={count}", *options]
    subprocess.run(command, check=True, capture_output=True)
    return (time.perf_counter() - started) / count


def blenderproc_seconds_a_frame(command: str, out: Path, count: int, samples: int) -> float:
    """Without its start and its first frame, which favours it."""
    script = Path(__file__).with_name("blenderproc_scenes.py")
    subprocess.run(
        [*shlex.split(command), script, out, "paper", str(count), str(samples)], check=True, capture_output=True
    )
    return float(np.diff(np.load(out / "finished.npy")).mean())


def plain_renders() -> np.ndarray:
    """The paper's scenes as 8-bit sRGB, before water and camera effects."""
    import bpy

    from oysterforge.blender_addon.cycles_render import labelled_rendering, render_passes
    from oysterforge.blender_addon.scene import build_frame, reef_world

    bpy.ops.wm.read_homefile(use_empty=True)
    scene, settings, pictures = bpy.context.scene, load_preset("paper"), []
    with labelled_rendering(scene, settings):
        for index in range(QUALITY_FRAMES):
            build_frame(scene, settings, index)
            pictures.append(render_passes(scene, {}, reef_world(frame_conditions(settings, index).sky)).colour)
    return (255 * to_srgb(np.array(pictures)).clip(0, 1)).round()


def psnr(pictures: np.ndarray, reference: np.ndarray) -> float:
    return float(np.mean(10 * np.log10(255**2 / np.square(pictures - reference).mean((1, 2, 3)))))


def peers(scratch: Path, blenderproc: str) -> None:
    ours = seconds_a_frame(scratch / "ours", 200, "--preset=paper")
    tuned = blenderproc_seconds_a_frame(blenderproc, scratch / "tuned", 21, samples=4)
    default = blenderproc_seconds_a_frame(blenderproc, scratch / "default", 4, samples=0)
    blenderproc_seconds_a_frame(blenderproc, scratch / "reference", QUALITY_FRAMES, samples=256)
    theirs, reference = (
        np.array([Image.open(path).convert("RGB") for path in sorted(scratch.glob(f"{name}/images/*.png"))], float)
        for name in ("tuned", "reference")
    )
    report(f"oysterforge             {ours:.3f} s a frame, {psnr(plain_renders(), reference):.1f} dB")
    report(f"BlenderProc, 4 samples  {tuned:.3f} s a frame, {psnr(theirs[:QUALITY_FRAMES], reference):.1f} dB")
    report(f"BlenderProc, defaults   {default:.3f} s a frame")
    report(f"ratios {tuned / ours:.1f} (target 4) and {default / ours:.1f} (target 30); quality target: within 1 dB")


def report(line: str) -> None:
    print(line, file=sys.stderr)  # Blender fills standard output


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--blenderproc", default="blenderproc run", help="the command that runs a BlenderProc script")
    blenderproc = parser.parse_args().blenderproc
    with tempfile.TemporaryDirectory() as folder:
        peers(Path(folder), blenderproc)
