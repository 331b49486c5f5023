"""All that a frame needs from Blender, as plain arrays. Water and lens effects can then change with no new render."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, Self

import bpy
import numpy as np
from bpy.types import Object, Scene

from ..shared.calibration import calibrated_lens
from ..shared.errors import UserError
from ..shared.layout import frame_conditions
from ..shared.lens import Lens
from ..shared.mesh import transformed
from ..shared.oyster import STATES
from ..shared.reef import unit_frame
from ..shared.settings import Settings
from ..shared.view import View
from .cameras import aim, camera_view
from .cycles_render import Overrides, Passes, render_passes
from .materials import PAINT
from .narrowing import mesh_of
from .objects import STATE, mesh_arrays, new_object, number_oysters, world_pose
from .scene import DISTANCE, TIME, reef_collection, reef_world


@dataclass(frozen=True)
class OysterInView:
    vertices: np.ndarray  # (V, 3) in the world
    triangles: np.ndarray
    description: dict[str, Any]


@dataclass(frozen=True)
class Shot:
    """One camera's render."""

    passes: Passes
    view: View
    lens: Lens | None  # The calibrated lens that the pinhole view covers
    oysters: dict[int, OysterInView]
    time: float | None  # Seconds, in a transect
    distance: float  # Metres to the reef, the same all along a transect

    def subsampled(self, step: int) -> Self:
        """Every `step`th pixel, for a quick look at a large frame."""
        passes, view = self.passes, self.view
        colour, instances, depth = (a[::step, ::step] for a in (passes.colour, passes.instances, passes.depth))
        x, y = ((coordinate - 0.5) / step + 0.5 for coordinate in view.centre)
        view = View(view.pose, view.focal / step, (x, y), depth.shape[1], depth.shape[0])
        lens = self.lens and self.lens.resized(-(-self.lens.width // step), -(-self.lens.height // step))
        return replace(self, passes=Passes(colour, instances, depth), view=view, lens=lens)


def render_shots(scene: Scene, settings: Settings, index: int) -> list[Shot]:
    """The scene's camera, and then a stereo pair's right one. Render inside `labelled_rendering`."""
    if not scene.camera:
        raise UserError("The scene has no camera. Scatter a reef, or add a camera.")
    lens, left = calibrated_lens(settings), camera_view(scene.camera, settings)
    baseline = settings.camera.baseline_mm / 1000
    oysters, world = number_oysters(scene), reef_world(frame_conditions(settings, index).sky)
    notes = reef_collection(scene) or {}
    time, distance = notes.get(TIME), notes.get(DISTANCE)
    shots = []
    for view in [left, left.moved(left.pose[:3, 0] * baseline)] if baseline else [left]:
        with _seen_from(scene, view) if lens or view is not left else nullcontext():
            passes = render_passes(scene, oysters, world, settings.render.normals)
        distance = distance or float(np.median(passes.depth))
        depsgraph, in_view = bpy.context.evaluated_depsgraph_get(), {}
        for oyster_id in filter(None, np.flatnonzero(np.bincount(passes.instances.ravel())).tolist()):
            obj = oysters[oyster_id]
            vertices, triangles = mesh_arrays(obj, depsgraph)
            placed = transformed(vertices, world_pose(obj))
            in_view[oyster_id] = OysterInView(placed, triangles, describe_oyster(obj, vertices))
        shots.append(Shot(passes, view, lens, in_view, time, distance))
    return shots


def describe_oyster(obj: Object, vertices: np.ndarray) -> dict[str, Any]:
    """What is true of an oyster from every viewpoint."""
    if obj[STATE] not in STATES:
        raise UserError(f"'{obj.name}' has the {STATE} {obj[STATE]!r}. Set it to one of {', '.join(STATES)}.")
    pose = world_pose(obj)
    if PAINT in mesh_of(obj).attributes:  # One of ours, which lies along its own axes
        size = np.ptp(vertices, axis=0) * np.linalg.norm(pose[:3, :3], axis=0)
    else:
        placed = transformed(vertices, pose)
        frame = unit_frame(placed)
        size = np.ptp(transformed(placed, frame), axis=0) / np.linalg.norm(frame[0, :3])
    return {"state": obj[STATE], "size_mm": (1000 * size).round(1).tolist(), "pose": pose.round(6).tolist()}


@contextmanager
def _seen_from(scene: Scene, view: View) -> Iterator[None]:
    """Through a temporary camera. The scene's own stays where it is, with the lamp that it carries."""
    with Overrides() as overrides:
        data = bpy.data.cameras.new("Oysterforge shot")
        camera = new_object(data.name, data, scene.collection)
        overrides.callback(bpy.data.batch_remove, [camera, data])
        aim(camera, view)
        overrides.set(scene, camera=camera)
        overrides.set(scene.render, resolution_x=view.width, resolution_y=view.height)
        yield
