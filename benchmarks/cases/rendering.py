"""Rendering through each interface, and fitting. Set OYSTERFORGE_BLENDER to time a Blender program's `-b -P`."""

import os
import subprocess
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from oysterforge.shared.launch import batch_command
from oysterforge.shared.oyster import grow_oysters
from oysterforge.shared.settings import Shell

from . import Case, Command, kept, oysterforge, python

PROGRAM = os.environ.get("OYSTERFORGE_BLENDER")
SEED = "--seed=77"  # One that the defaults were not chosen on
SMALL = ("--size=64", "--workers=1", "--set=camera.scale=40", SEED)  # So that the cost of handling a frame shows
CROWD = {"reef.bare_share": 0, "reef.density": 200, "clutter.presence": 0, "camera.scale": 10}


def render(count: int, _: Path, out: Path, options: tuple[str, ...] = (SEED,)) -> Command:
    return oysterforge("render", out, f"--count={count}", *options)


def render_large(kilopixels: int, inputs: Path, out: Path) -> Command:
    height = (kilopixels * 1000 * 9 / 16) ** 0.5
    return render(1, inputs, out, (SEED, "--set=reef.bare_share=0", f"--size={height * 16 / 9:.0f}x{height:.0f}"))


def render_crowded(oysters: int, inputs: Path, out: Path) -> Command:
    """Two frames, as the second must first remove the first."""
    settings = (f"--set={key}={value}" for key, value in (CROWD | {"reef.count": oysters}).items())
    return render(2, inputs, out, (SEED, "--workers=1", *settings))


def render_on_surface(faces: int, inputs: Path, out: Path) -> Command:
    def make(path: Path) -> None:
        subprocess.run(
            python(make_surface, faces, path), cwd=Path(__file__).parents[1], check=True, capture_output=True
        )

    blend = kept(inputs / f"surface-{faces}.blend", make)
    return render(4, inputs, out, (*SMALL, f"--blend={blend}", "--set=seabed.surface=Grid"))


def meshes(options: str, size: int, _: Path, out: Path) -> Command:
    return oysterforge("meshes", out, SEED, *options.format(size).split())


def make_surface(faces: int, path: str) -> None:
    import bpy

    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=round(faces**0.5), y_subdivisions=round(faces**0.5), size=3)
    bpy.ops.wm.save_as_mainfile(filepath=path)


def on_cluster(count: int, out: str) -> None:
    from distributed import LocalCluster

    from oysterforge.trainer.cli import main

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    ) as cluster:
        main(["render", out, f"--count={count}", *SMALL, "--scheduler", cluster.scheduler_address])


def press(buttons: str, oysters: int, frames: int, out: str) -> None:
    """The operators behind the panel's buttons, in the bpy package."""
    import bpy

    from oysterforge import blender_addon
    from oysterforge.blender_addon.storage import store
    from oysterforge.blender_addon.ui import batch_operators

    bpy.ops.wm.read_homefile(use_empty=True)
    blender_addon.register()
    small = {"render.width": 64, "render.height": 64, "camera.scale": 40, "batch.count": frames, "batch.workers": 1}
    store(bpy.context.scene, CROWD | {"reef.count": oysters} if oysters else small)
    bpy.context.scene.oysterforge.output = out
    for button in buttons.split():
        getattr(bpy.ops.oysterforge, button)()
        bpy.context.view_layer.update()
    while batch_operators.watch():
        time.sleep(0.05)
    os._exit(bool(batch_operators.latest and batch_operators.latest.failed))  # Blender's shutdown is no button's cost


def grow(count: int) -> None:
    grow_oysters(Shell(), count, np.random.default_rng(0))


def fit_scans(count: int, faces: int, inputs: Path, out: Path) -> Command:
    def make(folder: Path) -> None:
        import trimesh

        folder.mkdir(exist_ok=True)
        side = round((faces / 2) ** 0.5)
        valves = Shell(
            empty_share=1, broken_share=0, points=4 * side, layers=(max(side // 8, 3),) * 2
        ).without_fouling()
        shape = {"ingrowth": 0.2 ** (8 / side), "layer_depth": 1.6 / side}
        for number, oyster in enumerate(grow_oysters(replace(valves, **shape), count, np.random.default_rng(0))):
            trimesh.Trimesh(oyster.mesh.vertices, oyster.mesh.triangles).export(folder / f"{number}.ply")

    return oysterforge("fit", kept(inputs / f"scans-{count}-{faces}", make), "--out", out)


def fit_frames(count: int, inputs: Path, out: Path, trials: int = 0) -> Command:
    from .data import make_labelled

    frames = kept(inputs / f"fit-{count}", partial(make_labelled, "COCO", count, 640))
    return oysterforge("fit", frames, f"--trials={trials}", "--out", out / "site.toml", "--textures", out / "textures")


def buttons(names: str) -> Callable[[int, Path, Path], Command]:
    return lambda oysters, _, out: python(press, names, oysters, 1, out)


TRANSECT = (*SMALL, "--set=transect.enabled=true", "--set=transect.length_m=1")
CASES = [
    Case(
        "render, 256²",
        "command line",
        "frames",
        2,
        12,
        partial(render, options=(SEED, "--workers=2")),
        level_memory=True,
    ),
    Case(
        "render --preset mixed, 256²",
        "command line",
        "frames",
        2,
        12,
        partial(render, options=(SEED, "--preset=mixed", "--workers=2")),
        level_memory=True,
    ),
    Case("render, one 16:9 frame", "command line", "kilopixels", 20, 207, render_large),
    Case("render, two crowded frames", "command line", "oysters", 50, 500, render_crowded),
    Case("render, four frames on your surface", "command line", "faces", 5000, 50_000, render_on_surface),
    Case(
        "render, a transect at 64²",
        "command line",
        "frames",
        1,
        8,
        partial(render, options=TRANSECT),
        level_memory=True,
    ),
    Case("render, 64² on Dask", "command line", "frames", 4, 10, lambda count, _, out: python(on_cluster, count, out)),
    Case(
        "render, 64²",
        "blender -b -P",
        "frames",
        1,
        6,
        lambda count, _, out: batch_command(PROGRAM, [str(out), f"--count={count}", *SMALL]),
        level_memory=True,
    ),
    Case(
        "Render Batch, 64²",
        "panel",
        "frames",
        1,
        6,
        lambda count, _, out: python(press, "render_batch", 0, count, out),
        level_memory=True,
    ),
    Case("Scatter twice", "panel", "oysters", 50, 500, buttons("scatter scatter")),
    Case("Scatter, Preview and Export", "panel", "oysters", 50, 500, buttons("scatter preview export")),
    Case("meshes, shells", "command line", "shells", 1, 2, partial(meshes, "--count={}"), level_memory=True),
    Case("meshes, one reef", "command line", "oysters", 10, 100, partial(meshes, "--reef --set=reef.count={}")),
    Case("grow shells", "Python", "shells", 100, 1000, lambda count, *_: python(grow, count)),
    Case(
        "fit scans of 5,000 faces", "command line", "scans", 1, 2, lambda count, *paths: fit_scans(count, 5000, *paths)
    ),
    Case("fit one scan", "command line", "faces", 5000, 100_000, partial(fit_scans, 1)),
    Case("fit labelled frames, with textures", "command line", "frames", 10, 100, fit_frames),
    Case(
        "fit, searching scenes", "command line", "trials", 2, 12, lambda trials, *paths: fit_frames(10, *paths, trials)
    ),
]
