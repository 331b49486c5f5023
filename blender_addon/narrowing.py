"""Checked type narrowing. Blender's API stubs declare nearly every pointer as optional, or as a base class."""

from contextlib import AbstractContextManager
from typing import Protocol, TypeVar, cast

import bpy
from bpy import types

T = TypeVar("T")


class Context(Protocol):
    """The members of `bpy.context` that the add-on uses. The stubs declare them as methods, by mistake."""

    scene: types.Scene
    view_layer: types.ViewLayer
    collection: types.Collection
    preferences: types.Preferences
    window_manager: types.WindowManager
    mode: str
    selected_objects: list[types.Object]
    window: types.Window | None
    screen: types.Screen | None
    area: types.Area | None
    region: types.Region | None
    region_data: types.RegionView3D | None
    space_data: types.Space | None

    def evaluated_depsgraph_get(self) -> types.Depsgraph: ...

    def temp_override(self, **members: object) -> AbstractContextManager[object]: ...


def current_context() -> Context:
    return cast(Context, bpy.context)


def present(value: T | None) -> T:
    if value is None:
        raise TypeError("Blender gave None where a value was expected")
    return value


def as_type(value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"Blender gave {value!r} where a {kind.__name__} was expected")
    return value


def mesh_of(obj: types.Object) -> types.Mesh:
    return as_type(obj.data, types.Mesh)


def set_socket(socket: types.NodeSocket, value: object) -> None:
    """Only the subclasses of a socket, one for each type of value, declare its value."""
    setattr(socket, "default_value", value)
