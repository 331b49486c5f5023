# pyright: reportInvalidTypeForm=false
"""What all the operators share."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import bpy
from bpy.props import BoolProperty
from bpy.types import Event, Object, Scene

from ...shared.errors import FolderConflict, UserError, explanation
from ...shared.settings import Settings
from .. import obstacles
from ..cameras import with_camera_path
from ..narrowing import Context, current_context, present
from ..storage import scene_settings, store
from .properties import state_of
from .viewport import redraw

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import OperatorReturnItems, OperatorTypeFlagItems, PropertyFlagItems

Status = set["OperatorReturnItems"]
UNDOABLE: set["OperatorTypeFlagItems"] = {"UNDO"}
INTERNAL: set["OperatorTypeFlagItems"] = {"INTERNAL"}
# For a property that must not be remembered until the next call
ONCE: set["PropertyFlagItems"] = {"HIDDEN", "SKIP_SAVE"}


class Operator(bpy.types.Operator):
    """Subclasses define `run`. Expected failures become Blender's own reports."""

    def run(self, context: Context) -> None:
        raise NotImplementedError

    def execute(self, context: bpy.types.Context) -> Status:
        try:
            self.run(current_context())
        except (UserError, OSError) as error:
            self.report({"ERROR"}, in_lines(explanation_with_button(error)))
        else:
            redraw()
            return {"FINISHED"}
        return {"CANCELLED"}


class SceneOperator(Operator):
    """Works on the scene's objects, whose meshes are only up to date in Object Mode."""

    bl_options = UNDOABLE

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Switch to Object Mode first")
        return current_context().mode == "OBJECT"


class ObstacleOperator(SceneOperator):
    """From a button, first offers to hide what is in the way. An answer of no is remembered."""

    hide_obstacles: BoolProperty(
        name="Hide them",
        description="Hide them in the viewport and in renders. Nothing is deleted, and the Outliner shows them again",
        options={"SKIP_SAVE"},
    )
    asked: BoolProperty(options=ONCE)

    def find_obstacles(self, scene: Scene) -> list[Object]:
        return obstacles.obstacles(scene)

    def offered(self, scene: Scene) -> list[Object]:
        kept = state_of(scene).kept.splitlines()
        return [obj for obj in self.find_obstacles(scene) if obj.name not in kept]

    def invoke(self, context: bpy.types.Context, event: Event) -> Status:
        if not self.offered(current_context().scene):
            return self.execute(context)
        self.hide_obstacles = self.asked = True
        return current_context().window_manager.invoke_props_dialog(self, width=340, confirm_text=self.bl_label)

    def draw(self, context: bpy.types.Context) -> None:
        layout, found = present(self.layout), obstacles.names(self.offered(current_context().scene))
        layout.label(text="These would cover, light or lie in every frame:", icon="INFO")
        layout.prop(self, "hide_obstacles", text=f"Hide {found}", translate=False)

    def hide_offered(self, scene: Scene) -> None:
        if self.hide_obstacles:
            obstacles.hide(self.offered(scene))
        elif self.asked:
            state_of(scene).kept += "".join(f"{obj.name}\n" for obj in self.offered(scene))
        if warning := obstacles.warning(scene):
            self.report({"WARNING"}, warning)


def explanation_with_button(error: UserError | OSError) -> str:
    """Names the button that does what a refusal advises."""
    return explanation(error) + " The + beside the folder picks a new one." * isinstance(error, FolderConflict)


def in_lines(message: str) -> str:
    """Blender cuts a long report off at the edge of the window, and the remedy comes last."""
    return re.sub(r"(?<=[.;]) ", "\n", message)


@contextmanager
def progress_cursor() -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share that is done."""
    manager = current_context().window_manager
    manager.progress_begin(0, 1)
    try:
        yield manager.progress_update
    finally:
        manager.progress_end()


def first_unused(stem: str, path: Callable[[str], Path]) -> str:
    """Such as `scene-0003`."""
    return next(name for number in count(1) if not path(name := f"{stem}-{number:04d}").exists())


def settings_in_use(scene: Scene) -> Settings:
    """The scene's settings, with its keyframed camera. From now on the file holds them all."""
    store(scene, {})
    return with_camera_path(scene, scene_settings(scene))
