"""The scene as it stands, as one labelled frame."""

from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from bpy.types import Object, Scene

from ..shared.dataset import DatasetFolder
from ..shared.errors import UserError
from ..shared.files import write_json
from ..shared.formats import FRAME
from ..shared.labels import describe_instances, is_label
from ..shared.layout import reef_number, stream
from ..shared.mesh import transformed
from ..shared.optics import Lens, Optics
from ..shared.oyster import STATES
from ..shared.reef import unit_frame
from ..shared.settings import Settings
from ..shared.view import View, pixel_centres
from ..shared.water import submerge
from .cycles_render import render_passes
from .materials import PAINT
from .narrowing import mesh_of
from .objects import STATE, mesh_arrays, number_oysters, world_pose
from .own_parts import camera_view
from .pictures import through_jpeg, write_picture
from .scene import frame_conditions, reef_world


@dataclass(frozen=True)
class Frame:
    image: np.ndarray  # (H, W, 3) 8-bit
    instances: np.ndarray  # (H, W) 16-bit, of labelled oysters
    depth: np.ndarray  # (H, W) metres
    record: dict[str, Any]

    @property
    def mask(self) -> np.ndarray:
        return (self.instances > 0).astype(np.uint8) * 255


def capture_frame(scene: Scene, settings: Settings, index: int) -> Frame:
    """Render inside `labelled_rendering`. The index chooses the water and camera effects."""
    if not scene.camera:
        raise UserError("The scene has no camera. Scatter a reef, or add a camera.")
    view = camera_view(scene.camera, settings)
    oysters = number_oysters(scene)
    conditions = frame_conditions(settings, index)
    passes = render_passes(scene, oysters, reef_world(conditions.sky))

    optics = Optics.draw(settings, stream(settings, reef_number(settings, index), "optics"))
    rng = stream(settings, index, "specks")
    offsets = view.rays(pixel_centres(view.width, view.height)) * passes.depth[..., None]
    colour = submerge(passes.colour, offsets, view.position, conditions, rng)
    colour, instances, depth = optics.lens.distort(colour, passes.instances, passes.depth)
    image = optics.develop(colour, depth, rng)
    if optics.quality < 100:
        image = through_jpeg(image, optics.quality)

    depsgraph = bpy.context.evaluated_depsgraph_get()
    labelled, unlabelled = [], []
    for entry in describe_instances(instances):
        obj = oysters[entry["id"]]
        vertices, triangles = mesh_arrays(obj, depsgraph)
        placed = transformed(vertices, world_pose(obj))
        entry |= describe_oyster(obj, vertices)
        entry["visible"] = _visible_share(placed, triangles, instances, entry["id"], view, optics.lens)
        (labelled if is_label(entry, settings) else unlabelled).append(entry)
    instances = np.where(np.isin(instances, [entry["id"] for entry in labelled]), instances, 0).astype(np.uint16)
    camera = {
        "width": view.width,
        "height": view.height,
        "focal_px": round(view.focal, 4),
        "centre_px": np.round(view.centre, 4).tolist(),
        "distortion": optics.lens.k,
        "pose": view.pose.round(6).tolist(),
    }
    return Frame(
        image,
        instances,
        depth,
        {"format": FRAME.version, "camera": camera, "oysters": labelled, "unlabelled": unlabelled},
    )


def write_frame(folder: DatasetFolder, name: str, frame: Frame, with_depth: bool) -> None:
    write_picture(folder.image(name), frame.image)
    write_picture(folder.mask(name), frame.mask)
    write_picture(folder.instances(name), frame.instances)
    if with_depth:
        millimetres = np.where(frame.depth < 65.535, frame.depth * 1000, 0)
        write_picture(folder.depth(name), millimetres.round().astype(np.uint16))
    write_json(folder.frame(name), frame.record, indent=None)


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


def _visible_share(
    vertices: np.ndarray, triangles: np.ndarray, instances: np.ndarray, oyster_id: int, view: View, lens: Lens
) -> float:
    """The share of the oyster's silhouette, in or out of frame, that shows. Each face votes by its area."""
    a, b, c = lens.from_pinhole(view.project(vertices))[triangles.T]
    areas = np.abs((b - a)[:, 0] * (c - a)[:, 1] - (b - a)[:, 1] * (c - a)[:, 0])
    x, y = np.floor((a + b + c) / 3).clip(-1, (view.width, view.height)).astype(int).T
    inside = (x >= 0) & (y >= 0) & (x < view.width) & (y < view.height)
    shown = areas[inside] @ (instances[y[inside], x[inside]] == oyster_id)
    return round(float(shown / max(areas.sum(), 1e-9)), 3)
