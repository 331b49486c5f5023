"""Which objects the add-on made and may replace, and which are the user's."""

from collections.abc import Iterable
from typing import TypeVar

import bpy
from bpy.types import ID, Collection, Object

GENERATED = "oysterforge_generated"  # Marks data that the next reef may replace
# A duplicate inherits every mark, but gets another name.
_MADE_AS = "oysterforge_made_as"
_USER_OWNED = ""
Block = TypeVar("Block", bound=ID)


def marked(block: Block, mark: str = GENERATED) -> Block:
    """Call it once an object or collection has its name."""
    block[mark], block[_MADE_AS] = True, block.name
    return block


def replaceable(collection: Collection, mark: str = GENERATED) -> list[Object]:
    """The marked objects in one of our collections, less those that the user duplicated, renamed or keyframed."""
    objects = [obj for obj in collection.objects if mark in obj and obj.get(_MADE_AS) != _USER_OWNED]
    objects = [obj for obj in objects if not (obj.type == "CAMERA" and has_animation(obj))]
    # In a reef that was saved without the names, only Blender's suffix tells a duplicate.
    unnamed = {obj.name for obj in objects if _MADE_AS not in obj}
    as_made = [obj for obj in objects if _has_its_name(obj) and obj.name.rpartition(".")[0] not in unnamed]
    if as_made or _has_its_name(collection):
        return as_made
    # In a full copy of a scene, everything has a new name.
    by_name = sorted(objects, key=lambda obj: obj.name, reverse=True)
    return list({obj[_MADE_AS]: obj for obj in by_name}.values())


def remove_replaceable(collection: Collection) -> None:
    """What is left stays the user's from then on, whatever its name becomes."""
    bpy.data.batch_remove(replaceable(collection))
    for obj in (obj for obj in collection.objects if GENERATED in obj):
        obj[_MADE_AS] = _USER_OWNED


def users_own(objects: Iterable[Object]) -> list[Object]:
    """Those that the next reef keeps. A generated object is also the user's once it leaves the reef's collection."""
    ours = {obj for collection in bpy.data.collections if GENERATED in collection for obj in replaceable(collection)}
    return sorted(set(objects) - ours, key=lambda obj: obj.name)


def has_animation(block: ID | None) -> bool:
    animation = getattr(block, "animation_data", None)
    return bool(animation and (animation.action or animation.drivers or animation.nla_tracks))


def _has_its_name(block: ID) -> bool:
    return block.get(_MADE_AS, block.name) == block.name
