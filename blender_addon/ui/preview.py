"""Renders that are kept, so that water, camera effects and labels can change with no new one."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import bpy
import numpy as np
from bpy.types import Scene

from ...shared.settings import Settings
from ..cycles_render import labelled_rendering
from ..frame import develop, finish_frame
from ..own_parts import gather
from ..ownership import replaceable
from ..scene import build_frame, clear_reef, move_camera, reef_collection
from ..shots import Shot, render_shots
from .freshness import AFTER_RENDER, reef_digest, render_digest, shown_frame
from .properties import state_of
from .viewport import camera_views_kept

_GRID_FRAMES, _LONGEST_TILE = 9, 384
_DRAFT_PIXELS = 1.1 * 256**2  # About as many as can be developed within a step of a slider
_ONLY_THE_PICTURE = {"camera.baseline_mm": 0, "render.normals": False, "render.water_free": False}


class Labelled(NamedTuple):
    image: np.ndarray
    instances: np.ndarray
    ignore: np.ndarray


@dataclass
class Preview:
    settings: Settings  # Those of the render
    shots: dict[int, Shot]  # By frame
    is_grid: bool
    digest: str
    seconds: float  # That the render took
    _records: dict[int, dict[str, list[dict[str, int]]]] = field(default_factory=dict)

    @classmethod
    def of_scene(cls, scene: Scene, settings: Settings) -> Self:
        """The scene as it stands."""
        started, settings, index = time.monotonic(), settings.changed(_ONLY_THE_PICTURE), shown_frame(scene)
        with labelled_rendering(scene, settings):
            shots = {index: render_shots(scene, settings, index)[0]}
        return cls(settings, shots, False, _digest(scene, False), time.monotonic() - started)

    @classmethod
    def of_batch(cls, scene: Scene, settings: Settings, on_progress: Callable[[float], None]) -> Self:
        """Nine of a batch's frames: those from Frame onwards, or spread over a transect."""
        started, settings = time.monotonic(), shrunk(settings.changed(_ONLY_THE_PICTURE), _LONGEST_TILE)
        indices = state_of(scene).frame + np.arange(_GRID_FRAMES)
        if settings.transect.enabled:
            indices = np.unique(np.linspace(0, settings.batch.count - 1, _GRID_FRAMES).round().astype(int))
        supplies, layout, shots = gather(scene, settings), None, {}
        with camera_views_kept(), _reef_set_aside(scene), labelled_rendering(scene, settings):
            for index in indices.tolist():
                on_progress(len(shots) / len(indices))
                if layout and settings.transect.enabled:
                    move_camera(scene, settings, layout, index)
                else:
                    layout = build_frame(scene, settings, index, supplies)
                shots[index] = render_shots(scene, settings, index)[0]
        return cls(settings, shots, True, _digest(scene, True), time.monotonic() - started)

    def is_outdated(self, scene: Scene) -> bool:
        return self.digest != _digest(scene, self.is_grid)

    def frames(self, settings: Settings) -> list[Labelled]:
        """As they would be written, with the water, the camera effects and the label rule of these settings."""
        settings = self.with_effects_of(settings)
        frames = {index: finish_frame([shot], settings, index) for index, shot in self.shots.items()}
        self._records = {index: frame.record for index, frame in frames.items()}
        return [Labelled(frame.image, frame.instances, frame.ignore) for frame in frames.values()]

    def drafts(self, settings: Settings) -> list[Labelled]:
        """Quicker than `frames`: large ones are smaller, and the oysters that were labels still are."""
        pixels = sum(shot.passes.depth.size for shot in self.shots.values())
        step, settings, drafts = math.ceil((pixels / _DRAFT_PIXELS) ** 0.5), self.with_effects_of(settings), []
        render = settings.render
        size = {"render.width": -(-render.width // step), "render.height": -(-render.height // step)}
        if min(size.values()) < 16:
            return self.frames(settings)
        for index, shot in self.shots.items():
            picture, record = develop(shot.subsampled(step), settings.changed(size), index), self._records[index]
            labelled = np.isin(picture.instances, [oyster["id"] for oyster in record["oysters"]])
            ignored = np.isin(picture.instances, [oyster["id"] for oyster in record["unlabelled"] if oyster["ignored"]])
            drafts.append(Labelled(picture.image, picture.instances * labelled, ignored))
        return drafts

    def with_effects_of(self, settings: Settings) -> Settings:
        values = settings.flat()
        return self.settings.changed({key: values[key] for key in AFTER_RENDER})


def shrunk(settings: Settings, longest_side: int) -> Settings:
    """The same view in frames that are no larger."""
    render, (fx, fy, cx, cy) = settings.render, settings.camera.intrinsics
    share = max(longest_side / max(render.width, render.height), 16 / min(render.width, render.height))
    if share >= 1:
        return settings
    intrinsics = (fx * share, fy * share, (cx + 0.5) * share - 0.5, (cy + 0.5) * share - 0.5) if fx else ()
    size = {"render.width": round(render.width * share), "render.height": round(render.height * share)}
    return settings.changed(size | {"camera.intrinsics": intrinsics})


def _digest(scene: Scene, is_grid: bool) -> str:
    reef = reef_digest(scene) if is_grid else state_of(scene).scattered_with
    return render_digest(scene, f"{scene.session_uid} {reef}")


@contextmanager
def _reef_set_aside(scene: Scene) -> Iterator[None]:
    """Other frames may be built in the block. Afterwards the reef is back, with all that the user did to it."""
    had_reef, camera, playhead = reef_collection(scene), scene.camera, scene.frame_current
    collection = had_reef or clear_reef(scene)
    objects, notes = replaceable(collection), dict(collection.items())
    selected, hidden = [obj for obj in objects if obj.select_get()], [obj for obj in objects if obj.hide_get()]
    for obj in objects:
        collection.objects.unlink(obj)
    try:
        yield
    finally:
        clear_reef(scene).id_properties_clear()
        for key, value in notes.items():
            collection[key] = value
        for obj in objects:
            collection.objects.link(obj)
        for obj in selected:
            obj.select_set(True)
        for obj in hidden:
            obj.hide_set(True)
        if not had_reef:
            bpy.data.collections.remove(collection)
        scene.camera = camera
        if scene.frame_current != playhead:
            scene.frame_set(playhead)
