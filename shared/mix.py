"""Datasets that mix several kinds of scene, each a preset of its own."""

from dataclasses import asdict, replace
from functools import cache

import numpy as np

from .settings import SPECS, Mix, Settings
from .settings_files import load_preset

# One dataset has one size of picture and one rule for labels.
_SCENE_SECTIONS = ("shell", "reef", "clutter", "seabed", "water", "camera")
_GOLDEN = (5**0.5 - 1) / 2


def scene_name(settings: Settings, number: int) -> str | None:
    """The preset that a reef is of, or None without a mix."""
    weights = asdict(settings.mix)
    ends = np.cumsum(list(weights.values()))
    if not ends[-1]:
        return None
    # Steps of the golden ratio give any run of frames nearly the exact shares.
    position = (np.random.default_rng(settings.batch.seed).random() + number * _GOLDEN) % 1
    return list(weights)[np.searchsorted(ends, position * ends[-1], side="right")]


def settings_of_scene(settings: Settings, name: str | None) -> Settings:
    """The settings for one preset of the mix. Those that differ from their defaults win over the preset's."""
    if not name:
        return settings
    values = settings.flat()
    unchanged = {key: value for key, value in _preset_changes(name).items() if values[key] == SPECS[key].default}
    return replace(settings, mix=Mix()).changed(unchanged)


@cache
def _preset_changes(name: str) -> dict[str, object]:
    values = load_preset(name).flat()
    return {
        key: value for key, value in values.items() if key.startswith(_SCENE_SECTIONS) and value != SPECS[key].default
    }
