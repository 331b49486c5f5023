"""Taking a dataset folder, which keeps to what it was begun with."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import bpy
import numpy as np

from ..shared.calibration import calibrated_lens
from ..shared.dataset import DatasetFolder
from ..shared.digests import digest, fingerprint
from ..shared.errors import FolderConflict
from ..shared.mesh_folder import MeshFolder, MeshOptions
from ..shared.outputs import OutputFolder
from ..shared.settings import SPECS, Settings
from .devices import has_denoiser
from .fingerprints import materials_digest, objects_digest
from .own_parts import Supplies


@contextmanager
def claimed_dataset(
    folder: DatasetFolder, settings: Settings, supplies: Supplies, share: str = "", hand_arranged: bool = False
) -> Iterator[None]:
    """Start or resume the dataset, and keep others out. Frames that are arranged by hand may differ in objects."""
    identity, notes = _record(folder, settings, supplies, hand_arranged)
    with folder.claimed(identity, share, **notes):
        yield


@contextmanager
def claimed_meshes(folder: MeshFolder, settings: Settings, supplies: Supplies, options: MeshOptions) -> Iterator[None]:
    identity, notes = _record(folder, settings, supplies)
    with folder.claimed(identity | {"reef": options.reef, "mesh_format": options.format}, blender=notes["blender"]):
        yield


def check_dataset(folder: DatasetFolder, settings: Settings, supplies: Supplies) -> None:
    """For a worker, whose parent holds the folder. It may have read a file that has changed since, or another copy."""
    identity, notes = _record(folder, settings, supplies)
    folder.check_identity(identity, **notes)


def _record(
    folder: OutputFolder, settings: Settings, supplies: Supplies, hand_arranged: bool = False
) -> tuple[dict[str, Any], dict[str, Any]]:
    """What must stay the same, and what is only noted."""
    stored = folder.read_record() if folder.record.exists() else {}
    if "translators" in stored:  # Its record is otherwise that of the renders
        raise FolderConflict(
            f"{folder.root} holds translated frames. Extend the renders they came from, or choose a new folder."
        )
    if isinstance(folder, DatasetFolder) and folder.is_outdated():
        raise FolderConflict(
            f"{folder.root} was begun with oysterforge {stored['oysterforge']}, whose frames this release cannot make. "
            "It still opens and trains. For more frames choose a new folder, and train on both."
        )
    photos = [*supplies.shell_photos, *supplies.seabed_photos]
    identity = {
        "seed": settings.batch.seed,
        "settings": _scene_settings(settings, stored.get("settings")),
        "textures": fingerprint(photos) if photos else "",
    }
    if camera := _camera_digest(settings, supplies):
        identity["lens_and_path"] = camera
    notes = {
        "blender": bpy.app.version_string,
        "denoised": settings.render.denoise and has_denoiser(),
    }
    own = {"own_objects": objects_digest(supplies.own), "own_materials": materials_digest(supplies.own)}
    (notes if hand_arranged else identity).update(own)
    return identity, notes


def _camera_digest(settings: Settings, supplies: Supplies) -> str:
    """Of a calibrated lens and of the user's own path. Empty without either."""
    parts = [repr(lens).encode()] if (lens := calibrated_lens(settings)) else []
    if path := supplies.own.trajectory:
        rows = [(time, view.focal, *view.pose.ravel()) for time, view in zip(path.times, path.views, strict=True)]
        parts.append((np.round(rows, 4) + 0).tobytes())
    return digest(parts) if parts else ""


def _scene_settings(settings: Settings, stored: dict[str, Any] | None) -> dict[str, Any]:
    sections = {name: values for name, values in asdict(settings).items() if name != "batch"}
    for key, spec in SPECS.items():
        section, name = key.split(".")
        if not stored or section not in sections:
            continue
        now, then = sections[section], stored.get(section, {})
        if name not in then and now[name] == spec.default:  # As in a settings file, what is not named has its default
            del now[name]
        elif spec.is_path and then.get(name) and now[name]:  # Files may move: their digest tells them apart
            now[name] = then[name]
    return {name: values for name, values in sections.items() if values}
