"""From whatever the user points `fit` at, to a settings file."""

import logging
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from ...shared.errors import UserError
from ...shared.file_kinds import is_photo, is_video, tell_left_out
from ...shared.formats import TEXTURES
from ...shared.outputs import OutputFolder
from ...shared.settings import Settings
from ...shared.settings_files import save_settings
from ..data.duplicates import without_copies
from ..data.folders import source_files
from ..data.frames import extract_frames
from ..data.images import write_image
from ..data.video import find_videos
from ..labels.footage import find_footage
from ..labels.labelled import LabelledData, Sample, classes_for, open_labelled
from ..rendering import find_blender
from ..segmentation.networks.base import Runtime
from ..segmentation.networks.proposals.encoder import Encoder
from ..segmentation.recipes import PRESETS
from .frames import fit_frames, fit_labels
from .scans import ScanFit, fit_scan, pooled_settings
from .search import Search, search_scenes
from .textures import cut_textures

log = logging.getLogger(__name__)
TRIALS = 120
SCAN_SUFFIXES = frozenset({".ply", ".stl", ".obj", ".off", ".glb"})
_FRAMES_FROM_VIDEO = 40


@dataclass(frozen=True)
class Fit:
    file: Path
    scans: dict[Path, ScanFit]
    search: Search | None  # None without frames, or without trials
    sheet: Path | None  # The frames beside renders of the fitted settings

    @property
    def settings(self) -> Settings:
        return Settings.load(self.file)


def fit(
    sources: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    textures: str | Path | None = None,
    classes: Sequence[str] = (),
    trials: int = TRIALS,
    blender: str | Path | None = None,
) -> Fit:
    """Write a new settings file that matches scans of valves, labelled data, photos or videos.

    `trials` renders are tried to choose the kinds of scene, the view, the haze and the clutter; 0 leaves those alone.
    With `textures`, also cut shell and seabed textures from the labelled frames into that folder.
    """
    paths = [*map(Path, [sources] if isinstance(sources, str | Path) else sources)]
    if not paths:
        raise UserError("There is nothing to fit to. Give scans, labelled data, photos or videos.")
    out, textures = Path(out), Path(textures) if textures else None
    if trials < 0:
        raise UserError(f"--trials is {trials}. Use 0 or more.")
    if out.exists():
        raise UserError(f"{out} exists already, and may hold your own changes. Delete it, or choose another name.")
    if textures:
        OutputFolder(textures, TEXTURES).refuse_foreign()
    scans: list[Path] = []
    videos: list[Path] = []
    photos: list[Path] = []
    samples: list[Sample] = []
    for source in paths:
        if not source.exists():
            raise UserError(f"{source} does not exist. Check the path.")
        files = source_files(source) if source.is_dir() else [source]
        if its_scans := [path for path in files if path.suffix.lower() in SCAN_SUFFIXES]:
            scans += its_scans
            tell_left_out(
                "footage beside scans needs a folder of its own", [*filter(is_photo, files), *filter(is_video, files)]
            )
        elif (labels := _labels_in(source)) is not None:
            samples += [sample for sample in labels.trainable(classes_for(source, classes)) if sample.split != "test"]
            tell_left_out("videos beside labelled frames need a folder of their own", filter(is_video, files))
        else:
            its_videos, its_photos = find_footage(source)
            videos += its_videos
            photos += its_photos.values()
    if textures and not samples:
        raise UserError("--textures needs frames with outlined oysters, to tell shell from seabed. Give labelled data.")

    fits = {path: fit_scan(path) for path in scans}
    values: dict[str, Any] = pooled_settings([*fits.values()]) if fits else {}
    search, sheet = None, None
    with tempfile.TemporaryDirectory() as scratch:
        photos += extract_frames(videos, Path(scratch, "frames"), _FRAMES_FROM_VIDEO) if videos else []
        if frames := without_copies([*photos, *(sample.image for sample in samples)]):
            values |= fit_frames(frames) | fit_labels(samples)
        if not values:
            raise UserError(f"{paths[0]} holds only test frames, which are never fitted to. Give the training frames.")
        cut = (
            {f"{key}.textures": path.resolve() for key, path in cut_textures(samples, textures).items()}
            if textures
            else {}
        )
        program = Path(blender) if blender else None
        if frames and trials and (encoder := _encoder_if_able(program)):
            known = values | {key: str(folder) for key, folder in cut.items()}
            search = search_scenes(frames, known, trials, encoder, Path(scratch), program)
    if search:
        values |= search.values
        write_image(sheet := out.with_name(f"{out.name}.sheet.jpg"), search.sheet)
    save_settings(out, values | {key: _as_seen_from(out.resolve().parent, folder) for key, folder in cut.items()})
    return Fit(out, fits, search, sheet)


def _encoder_if_able(blender: Path | None) -> Encoder | None:
    """All but the search works without Blender, and before the encoder has been downloaded."""
    try:
        find_blender(blender)
        return Encoder(PRESETS["fast"].design, Runtime(torch.device("cpu")))
    except UserError as error:
        if blender:
            raise
        log.warning(f"The kinds of scene, the view, the haze and the clutter are not fitted. {error}")
        return None


def _labels_in(source: Path) -> LabelledData | None:
    """Broken labels count too, or their photos would silently pass for unlabelled ones."""
    if source.is_file() and find_videos(source):
        return None
    labels = open_labelled(source)
    return labels if labels.samples or labels.problems.errors else None


def _as_seen_from(base: Path, folder: Path) -> str:
    """Relative where it can be, so that the two can move together."""
    return Path(os.path.relpath(folder, base) if base.drive == folder.drive else folder).as_posix()
