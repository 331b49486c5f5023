"""A Blender property for each declared setting. They keep no value of their own, but read and write the store."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import bpy
from bpy.types import Scene

from ...shared.declaration import Spec
from ...shared.settings import SECTIONS, SPECS
from ..ownership import GENERATED, users_own
from ..storage import store, stored_value

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import PropertyFlagItems

FOLDER_OPTIONS: set["PropertyFlagItems"] = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()
_SYMBOLS = {"mu1": "Skew μ1", "sigma1": "Raggedness σ1", "mu2": "Bulk μ2", "sigma2": "Unevenness σ2"}
_LARGEST = 2**31 - 1


def label(key: str) -> str:
    """Such as `Length (mm)` for `shell.length_mm`."""
    spec, name = SPECS[key], key.split(".")[1]
    words = _SYMBOLS.get(name) or re.sub(r"_mm?$", "", name).replace("_", " ").capitalize()
    return f"{words} ({spec.unit})" if spec.unit else words


def section_groups(on_change: Callable[[Scene, str], None]) -> dict[str, type]:
    """A property group for each section. `on_change` gets the scene and the setting's dotted name."""
    groups = {}
    for section in SECTIONS:
        keys = [key for key in SPECS if key.startswith(f"{section}.")]
        annotations = {key.split(".")[1]: _field(key, on_change) for key in keys}
        groups[section] = type(
            f"OYSTERFORGE_PG_{section}", (bpy.types.PropertyGroup,), {"__annotations__": annotations}
        )
    return groups


def _field(key: str, on_change: Callable[[Scene, str], None]) -> object:
    spec, props = SPECS[key], bpy.props
    common: dict[str, Any] = {
        "name": label(key),
        "description": f"{spec.help}.\nIn files and --set: {key}",
        "default": _for_blender(spec, spec.default),
        "options": FOLDER_OPTIONS if spec.is_path else set(),  # Not animatable
        "get": lambda group: _for_blender(spec, stored_value(group.id_data, key)),
        "set": lambda group, value: _enter(group.id_data, key, value),
        "update": lambda group, _: on_change(group.id_data, key),
    }
    low, high = max(spec.limits[0], -_LARGEST), min(spec.limits[1], _LARGEST)
    match spec.kind:
        case "bool":
            return props.BoolProperty(**common)
        case "int":
            return props.IntProperty(min=int(low), max=int(high), **common)
        case "int range":
            return props.IntVectorProperty(size=2, min=int(low), max=int(high), **common)
        case "float":
            return props.FloatProperty(min=low, max=high, **_fineness(spec), **common)
        case "range" | "points" | "colour" | "numbers":
            size, subtype = len(common["default"]), "COLOR_GAMMA" if spec.kind == "colour" else "NONE"
            return props.FloatVectorProperty(size=size, subtype=subtype, min=low, max=high, **_fineness(spec), **common)
        case "choice":
            items = [(name, _choice_label(name), meaning, i) for i, (name, meaning) in enumerate(spec.choices.items())]
            return props.EnumProperty(items=items, **common)
        case "file" | "folder":
            return props.StringProperty(subtype="FILE_PATH" if spec.kind == "file" else "DIR_PATH", **common)
        case "object" | "collection":
            return props.StringProperty(
                search=lambda _, context, __: candidates(context.scene, key), search_options={"SORT"}, **common
            )


def candidates(scene: Scene, key: str) -> list[str]:
    """The names of the user's own objects or collections that a setting can take."""
    if SPECS[key].kind == "collection":
        return [collection.name for collection in bpy.data.collections if GENERATED not in collection]
    kind = "CAMERA" if key.startswith("camera.") else "MESH"
    return [obj.name for obj in users_own(scene.objects) if obj.type == kind]


def _choice_label(name: str) -> str:
    if name == "opencv":
        return "OpenCV"
    return name.upper() if name in (*SPECS["batch.device"].choices, "ros", "ned") else name.capitalize()


def _fineness(spec: Spec) -> dict[str, int]:
    """Decimals shown, and the arrows' step in hundredths, to suit the setting's span."""
    span = spec.limits[1] - spec.limits[0]
    if spec.parts:
        return {"precision": 4, "step": 1}
    decimals = 3 if span <= 0.25 else 2 if span <= 50 else 1
    return {"precision": decimals, "step": 100 if span > 50 else 10 if span > 5 else 1}


def _for_blender(spec: Spec, value: Any) -> Any:
    if spec.kind == "choice":
        return list(spec.choices).index(value if value in spec.choices else spec.default)
    return [number for point in value for number in point] if spec.kind == "points" else value


def _enter(scene: Scene, key: str, value: Any) -> None:
    spec = SPECS[key]

    def within_limits(number: float) -> float:  # Scripts may pass any, and a 32-bit limit may fall outside itself
        return min(max(number, spec.limits[0]), spec.limits[1])

    match spec.kind:
        case "choice":
            value = list(spec.choices)[value]
        case "int" | "float":
            value = within_limits(value)
        case "colour":
            value = spec.check(tuple(map(within_limits, value)))
            if spec.needs and value != stored_value(scene, key):
                store(scene, dict([spec.needs]))
        case "numbers":
            value = tuple(map(within_limits, value))
        case "file" if value and spec.needs:
            store(scene, dict([spec.needs]))
        case "points":
            value = [(within_limits(x), within_limits(y)) for x, y in zip(value[::2], value[1::2], strict=True)]
        case "range" | "int range":
            low, high = map(within_limits, value)
            if low > high:  # The end that moved pushes the other along
                before = stored_value(scene, key)
                low = high = low if abs(low - before[0]) > abs(high - before[1]) else high
            value = low, high
    store(scene, {key: value})
