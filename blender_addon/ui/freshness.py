"""How much must be done again after a setting has changed, and whether it has been."""

import zlib
from collections.abc import Iterable

from bpy.types import Scene

from ...shared.layout import frame_conditions
from ...shared.settings import SPECS, Settings
from ..scene import reef_collection, relight
from ..storage import stored_value
from .properties import state_of


def _keys(*starts: str) -> list[str]:
    return [key for key in SPECS if key.startswith(starts)]


_EFFECTS = "distortion blur defocus motion_blur white_balance black_level brightness contrast noise quality"
# These act on the finished render.
AFTER_RENDER = _keys("water.", "labels.", *(f"camera.{name}" for name in _EFFECTS.split()))
# These need a new render of the same reef.
_RENDER = _keys("water.sun", "water.lamp_share", "render.samples", "render.bounces", "render.denoise")
_UNSEEN = _keys("batch.count", "batch.device", "batch.workers", "camera.baseline_mm")
_UNSEEN += _keys("render.depth", "render.normals", "render.water_free")
_REEF = [key for key in SPECS if key not in {*AFTER_RENDER, *_RENDER, *_UNSEEN}]
STALE = "The reef is out of date. Press Scatter to see your changes."


def is_stale(scene: Scene) -> bool:
    """Whether Scatter would build another reef than the one that the scene holds."""
    return bool(reef_collection(scene)) and state_of(scene).scattered_with != reef_digest(scene)


def reef_digest(scene: Scene) -> str:
    return digest(scene, _REEF, state_of(scene).frame)


def render_digest(scene: Scene, reef: str) -> str:
    return digest(scene, _RENDER, reef)


def digest(scene: Scene, keys: Iterable[str], *others: object) -> str:
    return str(zlib.crc32(repr((*others, [stored_value(scene, key) for key in keys])).encode()))


def note_scatter(scene: Scene, settings: Settings, index: int) -> None:
    state = state_of(scene)
    state.frame = state.scattered_frame = index
    state.scattered_with, state.lit_with = reef_digest(scene), _light(settings, index)


def shown_frame(scene: Scene) -> int:
    """The frame whose reef the scene holds. The Frame field may have moved on."""
    state = state_of(scene)
    return state.scattered_frame if state.lit_with else state.frame


def update_light(scene: Scene, settings: Settings, exactly: bool = True) -> bool:
    """Let the sun or the lamp follow the water settings with no new scatter. Returns whether it was replaced.

    Turbidity softens the sun's shadows, which only counts if the light is wanted `exactly`.
    """
    state, index = state_of(scene), shown_frame(scene)
    light, parts = _light(settings, index), 2 if exactly else 1
    if not state.lit_with or state.lit_with.split()[:parts] == light.split()[:parts]:
        return False
    relight(scene, settings, index)
    state.lit_with = light
    return True


def _light(settings: Settings, index: int) -> str:
    """The sun's strength and softness."""
    conditions = frame_conditions(settings, index)
    return "lamp" if conditions.lamp else f"{conditions.sun_share} {min(conditions.turbidity, 1)}"
