"""The frame's water in Material Preview and Rendered shading.

The scene's black and white levels give the reef its colour and contrast, and an overlay adds haze with distance. Both
are fitted to a small render. What they replace is kept in the scene, and is back before the file is saved.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Scene, View3DShading

from ...shared.layout import frame_conditions
from ...shared.optics import to_linear, to_srgb
from ...shared.settings import Settings
from ..frame import develop
from ..narrowing import present
from ..scene import reef_collection, reef_world
from ..shots import Shot
from .freshness import AFTER_RENDER, digest
from .preview import Preview, shrunk
from .properties import state_of
from .viewport import areas, space_of

WET_SHADINGS = ("MATERIAL", "RENDERED")
_RECORD = "oysterforge_viewport_water"
_PROBE_SIDE = 64
_VIEW = {"look": "None", "view_transform": "Standard", "exposure": 0.0, "gamma": 1.0, "use_curve_mapping": True}
_LEVELS = ("black_level", "white_level")
# What neither levels nor haze can show
_LEFT_OUT = {f"water.{name}": 0 for name in ("shadow_share", "caustics", "particles")} | {"camera.quality": 100}
_LEFT_OUT |= {f"camera.{name}": 0 for name in ("distortion", "blur", "defocus", "motion_blur", "noise")}
_HAZE_STRENGTHS = np.array([1, 0.7, 0.45])  # The camera's tone curve takes some haze out
_OPEN_WATER = 50  # Metres
_probe: Preview | None = None


class Haze(NamedTuple):
    colour: list[float]  # sRGB
    density: float  # Per metre
    start: float  # Metres from the camera. The levels stand for the haze up to there.
    distance: float  # From the camera to the reef


def haze(scene: Scene) -> Haze | None:
    stored = scene.get(_RECORD, {}).get("haze")
    return Haze(**stored.to_dict()) if stored else None


def is_current(scene: Scene) -> bool:
    return scene.get(_RECORD, {}).get("digest", "") == _digest(scene)


def update(scene: Scene, settings: Settings, may_render: bool) -> None:
    """Show the water if a view calls for it, and otherwise take it away."""
    global _probe
    if not (wanted := _digest(scene)):
        remove(scene)
        return
    if not _probe or _probe.is_outdated(scene):
        if not may_render:
            return
        _probe = Preview.of_scene(scene, shrunk(settings, _PROBE_SIDE).changed({"render.denoise": False}))
    ((index, shot),) = _probe.shots.items()
    settings, record = _probe.with_effects_of(settings).changed(_LEFT_OUT), _replace_view(scene)
    curves = present(present(scene.view_settings).curve_mapping)
    fitted, curves.black_level, curves.white_level = _fit(replace(shot, lens=None), settings, index)
    curves.update()
    record["haze"], record["digest"] = fitted._asdict(), wanted
    if scene.world != (world := reef_world(frame_conditions(settings, index).sky)):
        scene.world = world
    for shading in _shadings(scene, "MATERIAL"):
        shading.use_scene_lights = shading.use_scene_world = True


def give_up(scene: Scene) -> None:
    """Until the settings change again."""
    remove(scene)
    if wanted := _digest(scene):
        scene[_RECORD] = {"digest": wanted}


def remove(scene: Scene) -> None:
    if _RECORD not in scene:
        return
    record, view = scene[_RECORD], present(scene.view_settings)
    if "view" in record:
        for name in _LEVELS:
            setattr(view.curve_mapping, name, record[name].to_list())
        for name in reversed(_VIEW):  # The looks on offer depend on the transform
            setattr(view, name, record["view"][name])
        scene.world, present(scene.eevee).use_raytracing = record.get("world"), bool(record["raytracing"])
        for shading in _shadings(scene, "SOLID", "WIREFRAME", *WET_SHADINGS):
            shading.use_scene_lights = shading.use_scene_world = False
    del scene[_RECORD]


@bpy.app.handlers.persistent
def remove_everywhere(*_: object) -> None:
    for scene in (scene for scene in bpy.data.scenes if not scene.library):
        remove(scene)


def _digest(scene: Scene) -> str:
    """Of all that the water's look depends on. Empty if no view shows it."""
    state, shadings = state_of(scene), _shadings(scene, *WET_SHADINGS)
    if not (shadings and state.show_water and reef_collection(scene) and scene.camera) or scene.library:
        return ""
    return digest(scene, AFTER_RENDER, state.scattered_with, [shading.type for shading in shadings])


def _shadings(scene: Scene, *types: str) -> list[View3DShading]:
    shadings = (space_of(area).shading for window, area in areas("VIEW_3D") if window.scene == scene)
    return [shading for shading in shadings if shading.type in types]


def _replace_view(scene: Scene) -> Any:
    """Returns the record of what was there."""
    if "view" not in scene.get(_RECORD, {}):
        view = present(scene.view_settings)
        before: dict[str, Any] = {"view": {name: getattr(view, name) for name in _VIEW}}
        for name, value in _VIEW.items():
            setattr(view, name, value)
        before |= {name: getattr(view.curve_mapping, name)[:] for name in _LEVELS}
        before["raytracing"] = present(scene.eevee).use_raytracing
        present(scene.eevee).use_raytracing = True  # Or no shell would shade another from the sky
        scene[_RECORD] = before | ({"world": scene.world} if scene.world else {})
    return scene[_RECORD]


def _fit(shot: Shot, settings: Settings, index: int) -> tuple[Haze, list[float], list[float]]:
    """The haze, and the black and white levels under it, that best turn the dry render into the finished picture."""
    passes, picture = shot.passes, develop(shot, settings, index)
    endless = replace(shot, passes=replace(passes, depth=np.full_like(passes.depth, _OPEN_WATER)))
    open_water = develop(endless, settings, index, picture.exposure).image.reshape(-1, 3) / 255
    dry, finished = passes.colour.reshape(-1, 3), picture.image.reshape(-1, 3) / 255
    start, fits = float(np.percentile(passes.depth, 5)), []
    for density in (frame_conditions(settings, index).extinction.mean() * _HAZE_STRENGTHS).tolist():
        clear = np.exp(-density * np.maximum(passes.depth.reshape(-1, 1) - start, 0))
        veil = np.average(open_water, 0, (1 - clear[:, 0]) ** 2 + 1e-9)  # It is brighter towards the surface
        hazy = to_linear(veil) * (1 - clear)
        gains, offsets = _gains_and_offsets(dry, clear, hazy, to_linear(finished))
        error = np.abs(to_srgb((dry * gains + offsets).clip(0, 1) * clear + hazy) - finished).mean()
        levels = (-offsets / gains).tolist(), ((1 - offsets) / gains).tolist()
        fits.append((error, (Haze(veil.tolist(), density, start, shot.distance), *levels)))
    return min(fits, key=lambda fit: fit[0])[1]


def _gains_and_offsets(
    dry: np.ndarray, clear: np.ndarray, hazy: np.ndarray, finished: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By channel, the least squares of (dry × gain + offset) × clear + hazy − finished."""
    weights = (finished.mean(axis=1, keepdims=True) + 0.02) ** -0.5  # An error shows more in the dark
    terms, wanted = np.stack([dry * clear * weights, np.tile(clear * weights, 3)], axis=-1), (finished - hazy) * weights
    gains, offsets = np.transpose([np.linalg.lstsq(terms[:, c], wanted[:, c], rcond=None)[0] for c in range(3)])
    return np.maximum(gains, 1e-3), offsets
