"""Rows of a panel, drawn from the settings' declarations."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from bpy.types import PropertyGroup, Scene, UILayout

from ...shared.layout import frame_settings
from ...shared.settings import SPECS
from ..narrowing import Context
from ..storage import is_readable, scene_settings, stored_value
from .fields import label
from .properties import state_of

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import IconItems

_ICONS: dict[str, "IconItems"] = {"object": "OBJECT_DATA", "collection": "OUTLINER_COLLECTION"}
_PIXELS_A_LETTER = 6.0


def draw_sections(layout: UILayout, scene: Scene, sections: Sequence[str]) -> None:
    """The main settings of each section, and the rest folded away under them."""
    overridden = _set_by_mix(scene)
    for section in sections:
        keys = [key for key in SPECS if key.startswith(f"{section}.")]
        main = [key for key in keys if SPECS[key].main] or keys
        if len(sections) > 1:
            layout.label(text=section.capitalize(), icon="DOT")
        _draw_settings(layout, scene, main, overridden)
        rest = [key for key in keys if key not in main]
        if rest and (body := fold(layout, section, f"More: {section}" if len(sections) > 1 else "More")):
            _draw_settings(body, scene, rest, overridden)


def fold(layout: UILayout, name: str, title: str) -> UILayout | None:
    """The body of a closed sub-panel, once the user has opened it."""
    header, body = layout.panel(f"oysterforge_{name}", default_closed=True)
    header.label(text=title)
    return body


def paragraph(layout: UILayout, context: Context, text: str, icon: "IconItems" = "NONE") -> None:
    """Blender's labels do not wrap."""
    width = context.region.width / context.preferences.system.ui_scale - 75 if context.region else 200
    column = layout.column(align=True)
    column.scale_y = 0.8
    for number, line in enumerate(textwrap.wrap(text, max(int(width / _PIXELS_A_LETTER), 12))):
        column.label(text=line, icon="BLANK1" if number and icon != "NONE" else icon, translate=False)


def _set_by_mix(scene: Scene) -> set[str]:
    """The settings that this frame takes from its preset, and not from the panels."""
    if not is_readable(scene):
        return set()
    settings = scene_settings(scene)
    if (mixed := frame_settings(settings, state_of(scene).frame)) is settings:
        return set()
    values = settings.flat()
    return {key for key, value in mixed.flat().items() if value != values[key] and not key.startswith("mix.")}


def _draw_settings(layout: UILayout, scene: Scene, keys: Sequence[str], overridden: set[str]) -> None:
    column = layout.column()
    for key in keys:
        section, name = key.split(".")
        needs, row = SPECS[key].needs, column.column()
        row.active = key not in overridden and (not needs or stored_value(scene, needs[0]) == needs[1])
        _draw_setting(row, getattr(state_of(scene), section), name, key)


def _draw_setting(layout: UILayout, group: PropertyGroup, name: str, key: str) -> None:
    spec = SPECS[key]
    slider = spec.limits[1] - spec.limits[0] <= 1 or (spec.kind == "float" and key.startswith("shell."))
    match spec.kind:
        case "bool" | "int" | "float":
            layout.prop(group, name, slider=slider)
        case "range" | "int range":
            column = layout.column(align=True)
            column.label(text=label(key))
            _pair(column, group, name, 0, ("Min", "Max"), slider)
        case "points":
            if body := fold(layout, name, f"{label(key)} points"):
                column = body.column(align=True)
                for point in range(len(spec.default)):
                    _pair(column, group, name, 2 * point, (f"X{point + 1}", f"Y{point + 1}"), slider=False)
        case "numbers":
            column = layout.column(align=True)
            column.label(text=label(key))
            for first in range(0, len(spec.parts), 2):
                _pair(column, group, name, first, (spec.parts[first], spec.parts[first + 1]), slider=False)
        case _:
            split = layout.split(factor=0.34)
            split.label(text=label(key))
            row = split.row(align=True)
            placeholder = "Procedural" if spec.kind == "folder" else ""
            row.prop(group, name, text="", icon=_ICONS.get(spec.kind, "NONE"), placeholder=placeholder)
            if spec.kind in _ICONS:
                row.operator("oysterforge.use_active", text="", icon="RESTRICT_SELECT_OFF").key = key


def _pair(layout: UILayout, group: PropertyGroup, name: str, first: int, texts: tuple[str, str], slider: bool) -> None:
    row = layout.row(align=True)
    for index, text in enumerate(texts, first):
        row.prop(group, name, index=index, text=text, slider=slider)
