# pyright: reportInvalidTypeForm=false
"""Settings to and from presets, TOML files and the command line."""

import os
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy.types import Scene
from bpy_extras.io_utils import ExportHelper, ImportHelper

from ...shared.errors import UserError
from ...shared.launch import batch_command
from ...shared.settings import SPECS, Batch, Settings
from ...shared.settings_files import assignment, load_preset, load_settings, preset_names, save_settings
from ..narrowing import Context, present
from ..objects import own_rendered_objects
from ..storage import STORE, is_readable, scene_settings, store
from .base import INTERNAL, ONCE, UNDOABLE, Operator, settings_in_use
from .fields import candidates
from .properties import changed, output_folder
from .specimens import follow_settings


class OYSTERFORGE_OT_load_preset(Operator):
    """Replace the settings by those of a preset. Those of the batch, such as Count, stay"""

    bl_idname, bl_label, bl_options = "oysterforge.load_preset", "Preset", UNDOABLE
    preset: EnumProperty(name="Preset", items=[(name, name.capitalize(), "") for name in preset_names()])

    def run(self, context: Context) -> None:
        batch = scene_settings(context.scene).batch if is_readable(context.scene) else Batch()
        _replace_settings(context.scene, replace(load_preset(self.preset), batch=batch))


class OYSTERFORGE_OT_load_settings(Operator, ImportHelper):  # pyright: ignore[reportIncompatibleMethodOverride]
    """Load settings from a TOML file, as --config does"""

    bl_idname, bl_label, bl_options = "oysterforge.load_settings", "Load Settings", UNDOABLE
    filter_glob: StringProperty(default="*.toml", options={"HIDDEN"})
    keep_others: BoolProperty(
        name="Keep other settings",
        description="Settings that the file leaves out stay as they are, and are not reset",
        default=True,
        options={"SKIP_SAVE"},
    )

    def run(self, context: Context) -> None:
        scene, path = context.scene, Path(bpy.path.abspath(present(self.properties).filepath))
        if not self.keep_others:
            _replace_settings(scene, load_settings(path, Settings()))
            return
        before = scene_settings(scene)
        old, new = before.flat(), load_settings(path, before).flat()
        _change_settings(scene, {key: new[key] for key in new if new[key] != old[key]})  # `//` paths stay relative


class OYSTERFORGE_OT_save_settings(Operator, ExportHelper):  # pyright: ignore[reportIncompatibleMethodOverride]
    """Save all settings as a TOML file that --config reads"""

    bl_idname, bl_label = "oysterforge.save_settings", "Save Settings"
    filename_ext = ".toml"
    filter_glob: StringProperty(default="*.toml", options={"HIDDEN"})

    def run(self, context: Context) -> None:
        path = Path(bpy.path.abspath(present(self.properties).filepath))
        store(context.scene, {})
        save_settings(path, scene_settings(context.scene).flat())
        self.report({"INFO"}, f"Saved {path}")


class OYSTERFORGE_OT_use_active(Operator):
    """Use the object or collection that is active in the viewport or the Outliner"""

    bl_idname, bl_label, bl_options = "oysterforge.use_active", "Use Active", UNDOABLE | INTERNAL
    key: StringProperty(options=ONCE)

    def run(self, context: Context) -> None:
        kind, known = SPECS[self.key].kind, candidates(context.scene, self.key)
        active = context.collection if kind == "collection" else context.view_layer.objects.active
        if not active or active.name not in known:
            offer = f", such as {known[0]}" if known else ""
            raise UserError(f"The active {kind} does not suit {self.key}. Click on one of your own first{offer}.")
        store(context.scene, {self.key: active.name})
        changed(context.scene, self.key)


class OYSTERFORGE_OT_copy_command(Operator):
    """Copy the terminal command that renders the same frames as Render Batch"""

    bl_idname, bl_label = "oysterforge.copy_command", "Copy Command"

    def run(self, context: Context) -> None:
        words = equal_command(context.scene)
        context.window_manager.clipboard = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
        if bpy.data.filepath and bpy.data.is_dirty:
            self.report({"WARNING"}, "Copied. The command reads the saved file, so save before you run it.")
        elif not bpy.data.filepath and own_rendered_objects():
            self.report({"WARNING"}, "Copied, without your own objects. To include them, save and copy again.")
        else:
            self.report({"INFO"}, "Copied the command")


def equal_command(scene: Scene) -> list[str]:
    """A saved file holds the settings. Without one, those that differ from the defaults are spelt out."""
    settings, defaults = settings_in_use(scene).flat(), Settings().flat()
    if bpy.data.filepath:
        arguments = [f"--blend={bpy.data.filepath}"]
    elif named := [key for key, value in settings.items() if value and SPECS[key].kind in ("object", "collection")]:
        raise UserError(f"{named[0]} names something in this file, which is not saved. Save it, then copy again.")
    else:
        arguments = [f"--set={assignment(key, value)}" for key, value in settings.items() if value != defaults[key]]
    return batch_command(bpy.app.binary_path, [str(output_folder(scene)), *arguments])


def _replace_settings(scene: Scene, settings: Settings) -> None:
    scene.pop(STORE, None)  # Even those of a newer release
    _change_settings(scene, settings.flat())


def _change_settings(scene: Scene, changes: dict[str, Any]) -> None:
    store(scene, changes)
    follow_settings(scene, textures=True)
    changed(scene)


CLASSES = (
    OYSTERFORGE_OT_load_preset,
    OYSTERFORGE_OT_load_settings,
    OYSTERFORGE_OT_save_settings,
    OYSTERFORGE_OT_use_active,
    OYSTERFORGE_OT_copy_command,
)
