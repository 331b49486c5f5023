"""Frames into a dataset folder."""

import ctypes
import hashlib
import platform
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import bpy
import numpy as np

from ..shared.dataset import FORMAT, DatasetFolder, frame_name
from ..shared.errors import UserError
from ..shared.files import files_in, write_json
from ..shared.labels import overlay, resized_labels, sheet
from ..shared.outputs import claim_folder
from ..shared.plan import frame_view
from ..shared.settings import Settings
from ..shared.textures import texture_photos
from ..shared.version import VERSION
from .cycles_render import labelled_rendering
from .devices import has_denoiser
from .frame import capture_frame, describe_oyster, write_frame
from .objects import mesh_arrays, number_oysters
from .own_parts import fingerprint, own_parts
from .pictures import read_photo, read_picture, write_picture
from .scene import aim, build_frame

_SHEET_FRAMES, _SHEET_TILE = 24, 256
# glibc keeps the memory of the largest reef so far until it is told to give it back.
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_FRAMES_BETWEEN_TRIMS = 5


def claim_dataset(folder: DatasetFolder, scene: Any, settings: Settings, hand_arranged: bool = False) -> None:
    """Start the dataset, or check that it was started with these settings, textures and objects.

    Frames that are arranged by hand differ in their objects on purpose.
    """
    photos = [*texture_photos(settings.shell.textures), *texture_photos(settings.seabed.textures)]
    digest = hashlib.sha256()
    for photo in photos:
        digest.update(photo.read_bytes())
    identity = {
        "seed": settings.batch.seed,
        "settings": _scene_settings(folder, settings),
        "textures": digest.hexdigest()[:16] if photos else "",
    }
    notes = {"oysterforge": VERSION, "blender": bpy.app.version_string}
    (notes if hand_arranged else identity)["own_objects"] = fingerprint(own_parts(scene, settings))
    claim_folder(folder.record, FORMAT, identity, denoised=settings.render.denoise and has_denoiser(), **notes)


def _scene_settings(folder: DatasetFolder, settings: Settings) -> dict[str, Any]:
    """A setting that is newer than the folder was at its default there."""
    stored = folder.read_record().get("settings") if folder.record.exists() else None
    defaults = asdict(Settings())
    return {
        section: {
            name: value
            for name, value in values.items()
            if not stored or name in stored.get(section, ()) or value != defaults[section][name]
        }
        for section, values in asdict(settings).items()
        if section != "batch"
    }


def render_frames(
    folder: DatasetFolder, scene: Any, settings: Settings, indices: Iterable[int], worker: int = 0, workers: int = 1
) -> Iterator[int]:
    """Build, render and write each frame, and yield its index."""
    plan = None
    with _freed_if_refused(folder), labelled_rendering(scene, settings, worker, workers):
        for done, index in enumerate(indices, 1):
            if plan and settings.transect.enabled:
                aim(scene.camera, frame_view(settings, plan, index))
            else:
                plan = build_frame(scene, settings, index)
                if settings.transect.enabled:
                    _write_transect(folder, scene, plan.region.corners, plan.region.area)
            write_frame(folder, frame_name(index), capture_frame(scene, settings, index), settings.render.depth)
            if _GLIBC and done % _FRAMES_BETWEEN_TRIMS == 0:
                _GLIBC.malloc_trim(0)
            yield index


def write_contact_sheet(folder: DatasetFolder) -> None:
    """The first frames, each beside its labels."""
    tiles = []
    for name in folder.complete_frames()[:_SHEET_FRAMES]:
        image, instances = read_photo(folder.image(name), _SHEET_TILE), read_picture(folder.instances(name))[..., 0]
        tiles += [image, overlay(image, resized_labels(instances, *image.shape[:2]))]
    if tiles:
        write_picture(folder.contact_sheet, sheet(tiles, columns=8))


@contextmanager
def _freed_if_refused(folder: DatasetFolder) -> Iterator[None]:
    """Settings that could not make a single frame leave the folder free for corrected ones."""
    try:
        yield
    except UserError:
        if files_in(folder.root) == [folder.record]:
            folder.record.unlink(missing_ok=True)
        raise


def _write_transect(folder: DatasetFolder, scene: Any, corners: np.ndarray, area: float) -> None:
    """Every oyster of the reef, seen or not."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    oysters = [
        {"id": oyster_id, **describe_oyster(obj, mesh_arrays(obj, depsgraph)[0])}
        for oyster_id, obj in sorted(number_oysters(scene).items())
    ]
    truth = {"count": len(oysters), "area_m2": round(area, 4), "corners": corners.round(4).tolist(), "oysters": oysters}
    write_json(folder.transect, {"format": FORMAT, **truth}, indent=None)
