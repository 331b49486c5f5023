"""Frames into a dataset folder."""

import ctypes
import platform
from collections.abc import Iterable, Iterator
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Scene

from ..shared.dataset import DatasetFolder, frame_name
from ..shared.files import write_text
from ..shared.formats import FRAME, TRANSECT
from ..shared.labels import overlay, resized_labels, sheet
from ..shared.layout import Layout
from ..shared.pose_files import TUM_HEADER, tum_line
from ..shared.settings import Settings
from .cycles_render import labelled_rendering
from .frame import capture_frame, write_frame
from .objects import mesh_arrays, number_oysters, rendered_objects
from .own_parts import Supplies
from .pictures import read_photo, read_picture, write_picture
from .scene import build_frame, move_camera
from .shots import describe_oyster

_SHEET_FRAMES, _SHEET_TILE = 24, 256
# glibc keeps the memory of the largest reef so far until it is told to give it back.
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_FRAMES_BETWEEN_TRIMS = 5


def render_frames(
    folder: DatasetFolder,
    scene: Scene,
    settings: Settings,
    supplies: Supplies,
    indices: Iterable[int],
    worker: int = 0,
    workers: int = 1,
) -> Iterator[int]:
    """Build, render and write each frame, and yield its index."""
    layout = None
    with labelled_rendering(scene, settings, worker, workers):
        for done, index in enumerate(indices, 1):
            if layout and settings.transect.enabled:
                move_camera(scene, settings, layout, index)
            else:
                layout = build_frame(scene, settings, index, supplies)
                if settings.transect.enabled:
                    _write_transect(folder, scene, layout)
            write_frame(folder, frame_name(index), capture_frame(scene, settings, index), settings.render.depth)
            if _GLIBC and done % _FRAMES_BETWEEN_TRIMS == 0:
                _GLIBC.malloc_trim(0)
            yield index


def write_poses(folder: DatasetFolder) -> None:
    """A transect's finished frames as a TUM trajectory, for each camera."""
    for eye in (folder, folder.right):
        records = (FRAME.read(eye.frame(name)) for name in eye.complete_frames() if name.isdecimal())
        if lines := [tum_line(one["time"], np.array(one["camera"]["pose"])) for one in records if "time" in one]:
            write_text(eye.poses, "\n".join([TUM_HEADER, *lines, ""]))


def write_contact_sheet(folder: DatasetFolder) -> None:
    """The first frames, each beside its labels."""
    tiles = []
    for name in folder.complete_frames()[:_SHEET_FRAMES]:
        image = read_photo(folder.image(name), _SHEET_TILE)
        files = [folder.instances(name), *filter(Path.exists, [folder.ignore(name)])]
        labels = (resized_labels(read_picture(file)[..., 0], *image.shape[:2]) for file in files)
        tiles += [image, overlay(image, *labels)]
    if tiles:
        write_picture(folder.contact_sheet, sheet(tiles, columns=8))


def _write_transect(folder: DatasetFolder, scene: Scene, layout: Layout) -> None:
    """Every oyster of the reef, seen or not."""
    region = layout.region
    depsgraph, rendered = bpy.context.evaluated_depsgraph_get(), rendered_objects()
    oysters = [
        {"id": oyster_id, **describe_oyster(obj, mesh_arrays(obj, depsgraph)[0])}
        for oyster_id, obj in sorted(number_oysters(scene).items())
        if obj in rendered
    ]
    truth = {"count": len(oysters), "area_m2": round(region.area, 4), "corners": region.corners.round(4).tolist()}
    if layout.trajectory:
        truth["offset"] = layout.trajectory.offset
    TRANSECT.write(folder.transect, {**truth, "oysters": oysters}, indent=None)
