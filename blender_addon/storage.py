"""Settings in the .blend file. They are one custom property of the scene, which reads the same without the add-on."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Scene

from ..shared.errors import UserError
from ..shared.formats import BLEND
from ..shared.settings import SPECS, Settings

STORE = "oysterforge_settings"


def scene_settings(scene: Scene) -> Settings:
    """The scene's settings, checked and with whole paths. A scene that has none gives the defaults."""
    values = _values(scene)
    folders = {key: absolute_folder(values[key]) for key in values if SPECS[key].is_path}
    return Settings().changed(values | folders, _source(scene))


def is_readable(scene: Scene) -> bool:
    """For code that draws, and so cannot report."""
    try:
        scene_settings(scene)
    except UserError:
        return False
    return True


def stored_value(scene: Scene, key: str) -> Any:
    """One setting as it was entered. Objects and collections are given by their present names."""
    stored = scene.get(STORE, {})
    if key not in stored:  # An older file's migration may add it
        with suppress(UserError):
            stored = _stored(scene)
    return _plain(stored.get(key, SPECS[key].default))


def _plain(value: Any) -> Any:
    if value is None:  # What it pointed to was deleted
        return ""
    if isinstance(value, bpy.types.ID):
        return value.name
    return value if isinstance(value, str | int | float) else _tuples(value)


def store(scene: Scene, changes: dict[str, Any]) -> None:
    """Change settings. All the others are written too, so that a later release's defaults leave this file alone."""
    Settings().changed(changes, _source(scene))
    values = {**_stored(scene), **changes}
    if STORE not in scene:
        scene[STORE] = {}
    stored = scene[STORE]
    stored["format"] = BLEND.version
    for key, spec in SPECS.items():
        if key in changes or key not in stored:
            value = spec.check(values.get(key, spec.default))
            named = {"object": bpy.data.objects, "collection": bpy.data.collections}.get(spec.kind, {})
            stored.pop(key, None)  # Or Blender would convert the value to the type of the last one
            stored[key] = named.get(value, value)  # A pointer follows its object through a renaming


def absolute_folder(folder: str) -> str:
    """Blender's `//` stands for the folder of the .blend file."""
    if not folder:
        return ""
    if folder.startswith("//") and not bpy.data.filepath:
        raise UserError(f"{folder} is relative to a file that is not saved yet. Save it, or choose the folder again.")
    whole = Path(bpy.path.abspath(folder.replace("\\", os.sep))).expanduser()
    return str(Path(os.path.normpath(whole)).resolve())


def rebased_folder(folder: str, old_file: str, new_file: str) -> str:
    """The same folder, for a .blend file that is saved in another place."""
    old, new = Path(old_file).parent, Path(new_file).parent
    if not folder.startswith("//"):
        return folder
    whole = os.path.normpath(old / folder[2:].replace("\\", os.sep))
    return f"//{os.path.relpath(whole, new)}" if Path(whole).drive == new.drive else whole


def _values(scene: Scene) -> dict[str, Any]:
    return {key: _plain(value) for key, value in _stored(scene).items() if key in SPECS}


def _stored(scene: Scene) -> Mapping[str, Any]:
    """The scene's settings as this release would have stored them."""
    if STORE not in scene:
        return {}
    stored = scene[STORE]
    return stored if stored.get("format") == BLEND.version else BLEND.migrated(dict(stored), _source(scene))


def _tuples(values: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(value if isinstance(value, int | float) else _tuples(value) for value in values)


def _source(scene: Scene) -> str:
    return f"The scene '{scene.name}'"
