# pyright: reportInvalidTypeForm=false
"""`scene.oysterforge`: the settings by section, and what only the window needs."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty, PointerProperty, StringProperty
from bpy.types import Scene

from ...shared.settings import SPECS
from ..storage import STORE, absolute_folder, rebased_folder
from .fields import FOLDER_OPTIONS, section_groups
from .specimens import follow_settings
from .viewport import redraw

_COLOURINGS = (
    ("OFF", "Off", "Show the viewport as it is"),
    ("INSTANCE", "Instance", "Give each oyster the colour that it has in the instance map"),
    ("CLASS", "Class", "Colour closed oysters green, gaping ones orange and empty valves blue, if they are labelled"),
)


def _changed(scene: Scene, key: str) -> None:
    if key.startswith("shell."):
        follow_settings(scene, textures=SPECS[key].kind == "folder")
    redraw()


_SECTIONS = section_groups(_changed)


class OYSTERFORGE_PG_scene(bpy.types.PropertyGroup):
    frame: IntProperty(
        name="Frame",
        description="Which frame of the dataset Scatter builds",
        min=0,
        max=int(SPECS["batch.count"].limits[1]) - 1,
        options=set(),
    )
    output: StringProperty(
        name="Dataset folder",
        description="Where frames are written. If empty, a folder beside the .blend file, or in your home folder",
        subtype="DIR_PATH",
        options=FOLDER_OPTIONS,
    )
    colouring: EnumProperty(name="Viewport colours", items=_COLOURINGS, options=set())
    show_layers: BoolProperty(name="Layers", description="Draw the spline of each growth layer", options=set())
    show_controls: BoolProperty(name="Points", description="Draw the control points of each layer", options=set())
    edit_outline: BoolProperty(name="Outline", description="Show handles that reshape the outline", options=set())
    scattered_with: StringProperty(description="A digest of the settings of the reef that the scene holds")
    kept: StringProperty(description="The objects that were in the way, and that the user chose to keep")


OYSTERFORGE_PG_scene.__annotations__ |= {name: PointerProperty(type=group) for name, group in _SECTIONS.items()}
CLASSES = (*_SECTIONS.values(), OYSTERFORGE_PG_scene)


def state_of(scene: Scene) -> OYSTERFORGE_PG_scene:
    return getattr(scene, "oysterforge")  # It is registered at run time


def section_of(scene: Scene, section: str) -> Any:
    """The properties of one section of the settings, such as `shell`. Their classes are built at run time."""
    return getattr(state_of(scene), section)


def output_text(scene: Scene) -> str:
    """The dataset folder as the user would write it."""
    if state_of(scene).output:
        return state_of(scene).output
    return f"//{Path(bpy.data.filepath).stem}-dataset" if bpy.data.filepath else str(Path("~", "oysterforge-dataset"))


def output_folder(scene: Scene) -> Path:
    return Path(absolute_folder(output_text(scene)))


@bpy.app.handlers.persistent
def before_saving(target: str, *_: object) -> None:
    """Blender's Save As keeps its own `//` paths pointing at the same place, but not those of add-ons."""
    _rebase_folders(bpy.data.filepath, target)


@bpy.app.handlers.persistent
def after_saving(target: str, *_: object) -> None:
    """After a copy or a failure, the open file is still the old one."""
    _rebase_folders(target, bpy.data.filepath)


def _rebase_folders(old_file: str, new_file: str) -> None:
    if not old_file or not new_file or Path(old_file).parent == Path(new_file).parent:
        return
    for scene in (scene for scene in bpy.data.scenes if STORE in scene and not scene.library):
        stored = scene[STORE]
        for key in (key for key, spec in SPECS.items() if spec.is_path and key in stored):
            stored[key] = rebased_folder(stored[key], old_file, new_file)
        state_of(scene).output = rebased_folder(state_of(scene).output, old_file, new_file)
