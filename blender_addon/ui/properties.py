# pyright: reportInvalidTypeForm=false
"""`scene.oysterforge`: the settings by section, and what only the window needs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty, PointerProperty, StringProperty
from bpy.types import Scene

from ...shared.mesh_folder import MESH_FORMATS
from ...shared.settings import SPECS
from ..narrowing import as_type
from ..storage import STORE, absolute_folder, rebased_folder
from .fields import FOLDER_OPTIONS, section_groups
from .specimens import follow_settings
from .viewport import redraw

_COLOURINGS = (
    ("OFF", "Off", "Show the viewport as it is"),
    ("INSTANCE", "Instance", "Give each oyster the colour that it has in the instance map"),
    ("CLASS", "Class", "Colour closed oysters green, gaping ones orange and empty valves blue, if they are labelled"),
)
_FOLDERS = {"output": "dataset", "mesh_output": "meshes"}  # Each field, and how its default name ends
# Each is given the scene and the dotted name of a setting that has changed, or "" for any other change.
listeners: list[Callable[[Scene, str], None]] = []


def changed(scene: Scene, key: str = "") -> None:
    if key.startswith("shell."):
        follow_settings(scene, textures=key in ("shell.textures", "shell.sculpted"))
    for listener in listeners:
        listener(scene, key)
    redraw()


def _field_changed(group: Any, _: object) -> None:
    changed(group.id_data)


_SECTIONS = section_groups(changed)


class OYSTERFORGE_PG_scene(bpy.types.PropertyGroup):
    frame: IntProperty(
        name="Frame",
        description="Which frame of the dataset Scatter builds",
        min=0,
        max=int(SPECS["batch.count"].limits[1]) - 1,
        options=set(),
        update=_field_changed,
    )
    live: BoolProperty(
        name="Live",
        description="Scatter again whenever a setting has changed. That replaces oysters that you have moved or edited",
        options=set(),
        update=_field_changed,
    )
    show_water: BoolProperty(
        name="Water",
        description="Whether Material Preview and Rendered shading show the frame's water",
        default=True,
        options=set(),
        update=_field_changed,
    )
    reference: StringProperty(
        name="Your frame",
        description="A picture to show beside the preview, so that you can match it",
        subtype="FILE_PATH",
        options=FOLDER_OPTIONS,
        update=lambda group, _: changed(as_type(group.id_data, Scene), "reference"),
    )
    output: StringProperty(
        name="Dataset folder",
        description="Where frames are written. If empty, a folder beside the .blend file, or in your home folder",
        subtype="DIR_PATH",
        options=FOLDER_OPTIONS,
    )
    mesh_output: StringProperty(
        name="Folder of models",
        description="Where models are written. If empty, a folder beside the .blend file, or in your home folder",
        subtype="DIR_PATH",
        options=FOLDER_OPTIONS,
    )
    mesh_format: EnumProperty(name="Format", items=[(n.upper(), n.upper(), "") for n in MESH_FORMATS], options=set())
    colouring: EnumProperty(name="Viewport colours", items=_COLOURINGS, options=set())
    show_layers: BoolProperty(name="Layers", description="Draw the spline of each growth layer", options=set())
    show_controls: BoolProperty(name="Points", description="Draw the control points of each layer", options=set())
    edit_outline: BoolProperty(name="Outline", description="Show handles that reshape the outline", options=set())
    scattered_with: StringProperty(description="A digest of the settings of the reef that the scene holds")
    scattered_frame: IntProperty(description="The frame of that reef")
    lit_with: StringProperty(description="The light that the reef was given")
    kept: StringProperty(description="The objects that were in the way, and that the user chose to keep")


OYSTERFORGE_PG_scene.__annotations__ |= {name: PointerProperty(type=group) for name, group in _SECTIONS.items()}
CLASSES = (*_SECTIONS.values(), OYSTERFORGE_PG_scene)


def state_of(scene: Scene) -> OYSTERFORGE_PG_scene:
    return getattr(scene, "oysterforge")  # It is registered at run time


def section_of(scene: Scene, section: str) -> Any:
    """The properties of one section of the settings, such as `shell`. Their classes are built at run time."""
    return getattr(state_of(scene), section)


def output_text(scene: Scene, field: str = "output") -> str:
    """The folder of the dataset, or of the models, as the user would write it."""
    if typed := getattr(state_of(scene), field):
        return typed
    ending = _FOLDERS[field]
    return (
        f"//{Path(bpy.data.filepath).stem}-{ending}" if bpy.data.filepath else str(Path("~", f"oysterforge-{ending}"))
    )


def output_folder(scene: Scene, field: str = "output") -> Path:
    return Path(absolute_folder(output_text(scene, field)))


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
        for name in (*_FOLDERS, "reference"):
            if (path := getattr(state_of(scene), name)).startswith("//"):
                setattr(state_of(scene), name, rebased_folder(path, old_file, new_file))
