"""From whatever the user points `fit` at, to a settings file."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...shared.errors import UserError
from ...shared.formats import TEXTURES
from ...shared.outputs import OutputFolder
from ...shared.settings_files import save_settings
from ..data.folders import source_files
from ..data.frames import extract_frames
from ..data.video import find_videos
from ..labels.footage import find_footage
from ..labels.labelled import LabelledData, Sample, open_labelled
from .frames import fit_frames, fit_labels
from .scans import fit_scan, pooled_settings
from .textures import cut_textures

SCAN_SUFFIXES = frozenset({".ply", ".stl", ".obj", ".off", ".glb"})
_FRAMES_FROM_VIDEO = 40


def fit_sources(sources: Sequence[Path], out: Path, textures: Path | None, classes: Sequence[str]) -> None:
    if out.exists():
        raise UserError(f"{out} exists already, and may hold your own changes. Delete it, or choose another name.")
    if textures:
        OutputFolder(textures, TEXTURES).refuse_foreign()
    scans: list[Path] = []
    videos: list[Path] = []
    photos: list[Path] = []
    samples: list[Sample] = []
    for source in sources:
        if not source.exists():
            raise UserError(f"{source} does not exist. Check the path.")
        files = source_files(source) if source.is_dir() else [source]
        if its_scans := [path for path in files if path.suffix.lower() in SCAN_SUFFIXES]:
            scans += its_scans
        elif (labels := _labels_in(source)) is not None:
            samples += [sample for sample in labels.trainable(classes).samples if sample.split != "test"]
        else:
            its_videos, its_photos = find_footage(source)
            videos += its_videos
            photos += its_photos.values()
    if textures and not samples:
        raise UserError("--textures needs frames with outlined oysters, to tell shell from seabed. Give labelled data.")

    values: dict[str, Any] = _fit_scans(scans) if scans else {}
    with tempfile.TemporaryDirectory() as scratch:
        photos += extract_frames(videos, Path(scratch), _FRAMES_FROM_VIDEO) if videos else []
        if photos or samples:
            values |= fit_frames([*photos, *(sample.image for sample in samples)]) | fit_labels(samples)
    if not values:
        raise UserError(f"{sources[0]} holds only test frames, which are never fitted to. Give the training frames.")
    if textures:
        for section, folder in cut_textures(samples, textures).items():
            values[f"{section}.textures"] = _as_seen_from(out.resolve().parent, folder.resolve())
    save_settings(out, values)


def _labels_in(source: Path) -> LabelledData | None:
    """Broken labels count too, or their photos would silently pass for unlabelled ones."""
    if source.is_file() and find_videos(source):
        return None
    labels = open_labelled(source)
    return labels if labels.samples or labels.problems.errors else None


def _fit_scans(paths: Sequence[Path]) -> dict[str, Any]:
    fits = [fit_scan(path) for path in paths]
    rows = np.array([(fit.width, fit.depth, fit.iou, fit.surface_error) for fit in fits])
    print(f"{'scan':24} width  depth  outline IoU  surface error (all in shell lengths)")
    for name, (width, depth, iou, error) in zip(
        [*(path.name for path in paths), "mean"], [*rows, rows.mean(0)], strict=True
    ):
        print(f"{name:24} {width:.3f}  {depth:.3f}  {iou:11.3f}  {error:13.3f}")
    return pooled_settings(fits)


def _as_seen_from(base: Path, folder: Path) -> str:
    """Relative where it can be, so that the two can move together."""
    return Path(os.path.relpath(folder, base) if base.drive == folder.drive else folder).as_posix()
