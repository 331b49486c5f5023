"""The scene as it stands, as one labelled frame."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from bpy.types import Scene

from ..shared.dataset import DatasetFolder
from ..shared.distortion import CalibratedDistortion, Distortion
from ..shared.files import write_json
from ..shared.formats import FRAME
from ..shared.labels import describe_instances
from ..shared.layout import frame_conditions, frame_optics, frame_settings, reef_number, stream
from ..shared.mix import scene_name
from ..shared.optics import Exposure, Optics
from ..shared.settings import Settings
from ..shared.specks import Specks
from ..shared.view import pixel_centres
from ..shared.visibility import Verdict, outline_contrasts, verdict
from ..shared.water import submerge
from .pictures import through_jpeg, write_picture
from .shots import Shot, render_shots


@dataclass(frozen=True)
class Frame:
    image: np.ndarray  # (H, W, 3) 8-bit
    instances: np.ndarray  # (H, W) 16-bit, of labelled oysters
    ignore: np.ndarray  # (H, W) true on oysters that show, but too little to be labels
    depth: np.ndarray  # (H, W) metres
    record: dict[str, Any]
    normals: np.ndarray | None = None  # (H, W, 3) in the world
    water_free: np.ndarray | None = None  # (H, W, 3) 8-bit
    right: "Frame | None" = None  # Of a stereo pair

    @property
    def mask(self) -> np.ndarray:
        return (self.instances > 0).astype(np.uint8) * 255


@dataclass(frozen=True)
class Picture:
    """A shot after the water and the camera, with every oyster in it, labelled or not."""

    image: np.ndarray
    instances: np.ndarray
    depth: np.ndarray
    optics: Optics
    distortion: Distortion
    exposure: Exposure


def capture_frame(scene: Scene, settings: Settings, index: int) -> Frame:
    """Render inside `labelled_rendering`. The index chooses the water and camera effects."""
    return finish_frame(render_shots(scene, settings, index), settings, index)


def finish_frame(shots: list[Shot], settings: Settings, index: int) -> Frame:
    """All that follows the render. It does not touch the scene."""
    left = develop(shots[0], settings, index)
    frame = _labelled(shots[0], left, settings, index)
    if len(shots) == 1:
        return frame
    right = develop(shots[1], settings, index, left.exposure)
    return replace(frame, right=_labelled(shots[1], right, settings, index))


def develop(shot: Shot, settings: Settings, index: int, left: Exposure | None = None) -> Picture:
    """The right camera of a stereo pair takes the left one's exposure, and has noise of its own."""
    settings = frame_settings(settings, index)
    passes, view, number = shot.passes, shot.view, reef_number(settings, index)
    conditions, optics = frame_conditions(settings, index), frame_optics(settings, index)
    rng, specks = stream(settings, index, "specks"), None
    if conditions.particles:
        drifting = Specks.draw(conditions.particles, shot.distance, stream(settings, number, "drift"))
        specks = drifting.picture(view, passes.depth, shot.time or 0, settings.render.width)
    offsets = view.rays(pixel_centres(view.width, view.height)) * passes.depth[..., None]
    colour = submerge(passes.colour, offsets, view.position, conditions, rng, specks)
    distortion = CalibratedDistortion(shot.lens, view.pinhole) if shot.lens else optics.distortion
    colour, instances, depth = distortion.distort(colour, passes.instances, passes.depth)
    image, exposure = optics.develop(colour, depth, stream(settings, index, "right") if left else rng, left)
    if optics.quality < 100:
        image = through_jpeg(image, optics.quality)
    return Picture(image, instances, depth, optics, distortion, exposure)


def write_frame(folder: DatasetFolder, name: str, frame: Frame, with_depth: bool) -> None:
    if frame.right:  # First, since the left record marks the pair complete
        write_frame(folder.right, name, frame.right, with_depth)
    write_picture(folder.image(name), frame.image)
    write_picture(folder.mask(name), frame.mask)
    write_picture(folder.instances(name), frame.instances)
    if frame.ignore.any():
        write_picture(folder.ignore(name), frame.ignore.astype(np.uint8) * 255)
    else:
        folder.ignore(name).unlink(missing_ok=True)  # An export that was cut short may have left one
    if with_depth:
        millimetres = np.where(frame.depth < 65.535, frame.depth * 1000, 0)
        write_picture(folder.depth(name), millimetres.round().astype(np.uint16))
    if frame.normals is not None:
        write_picture(folder.normals(name), ((frame.normals + 1) * 32767.5).round().clip(0, 65535).astype(np.uint16))
    if frame.water_free is not None:
        write_picture(folder.water_free(name), frame.water_free)
    write_json(folder.frame(name), frame.record, indent=None)


def _labelled(shot: Shot, picture: Picture, settings: Settings, index: int) -> Frame:
    instances, distortion = picture.instances, picture.distortion
    contrasts = outline_contrasts(picture.image, instances)
    entries: dict[Verdict, list[dict[str, Any]]] = {"label": [], "ignored": [], "background": []}
    for entry in describe_instances(instances):
        oyster = shot.oysters[entry["id"]]
        entry |= oyster.description
        pixels = distortion.from_pinhole(shot.view.project(oyster.vertices))
        entry["visible"] = _visible_share(pixels, oyster.triangles, instances, entry["id"])
        entry["contrast"] = round(float(contrasts[entry["id"]]), 1)
        entries[verdict(entry, settings.labels, instances.shape[1])].append(entry)
    labelled, ignored = (np.isin(instances, [entry["id"] for entry in entries[key]]) for key in ("label", "ignored"))
    unlabelled = [entry | {"ignored": key == "ignored"} for key in ("ignored", "background") for entry in entries[key]]
    record = {"camera": _camera_record(shot, picture), "oysters": entries["label"], "unlabelled": unlabelled}
    if preset := scene_name(settings, reef_number(settings, index)):
        record["preset"] = preset
    if shot.time is not None:
        record["time"] = round(shot.time, 6)

    passes, normals, water_free = shot.passes, None, None
    if passes.normals is not None:
        normals = distortion.distort(passes.colour, passes.normals)[1]
    if settings.render.water_free:
        colour = distortion.distort(passes.colour)[0]
        water_free = picture.optics.flawless().develop(colour, picture.depth, np.random.default_rng(0))[0]
    instances = (instances * labelled).astype(np.uint16)
    return Frame(picture.image, instances, ignored, picture.depth, FRAME.stamped(record), normals, water_free)


def _camera_record(shot: Shot, picture: Picture) -> dict[str, Any]:
    view, (height, width) = shot.view, picture.depth.shape
    if shot.lens:
        intrinsics = {"lens": asdict(shot.lens)}
    else:
        centre = np.round(view.centre, 4).tolist()
        intrinsics = {"focal_px": round(view.focal, 4), "centre_px": centre, "distortion": picture.optics.distortion.k}
    return {"width": width, "height": height, **intrinsics, "pose": view.pose.round(6).tolist()}


def _visible_share(pixels: np.ndarray, triangles: np.ndarray, instances: np.ndarray, oyster_id: int) -> float:
    """The share of the oyster's silhouette, in or out of frame, that shows. Each face votes by its area."""
    height, width = instances.shape
    a, b, c = pixels[triangles.T]
    areas = np.abs((b - a)[:, 0] * (c - a)[:, 1] - (b - a)[:, 1] * (c - a)[:, 0])
    x, y = np.floor((a + b + c) / 3).clip(-1, (width, height)).astype(int).T
    inside = (x >= 0) & (y >= 0) & (x < width) & (y < height)
    shown = areas[inside] @ (instances[y[inside], x[inside]] == oyster_id)
    return round(float(shown / max(areas.sum(), 1e-9)), 3)
