# pyright: reportInvalidTypeForm=false
"""What all the operators share."""

import re
from collections.abc import Callable
from typing import Any

import bpy
from bpy.props import BoolProperty

from ...shared.errors import UserError
from ...shared.settings import Settings
from .. import obstacles
from ..storage import scene_settings, store
from .viewport import redraw

UNDOABLE = {"UNDO"}
INTERNAL = {"INTERNAL"}
ONCE = {"HIDDEN", "SKIP_SAVE"}  # For a property that must not be remembered until the next call


class Operator(bpy.types.Operator):
    """Subclasses define `run`. Expected failures become Blender's own reports."""

    run: Callable[[Any], None]

    def execute(self, context: Any) -> set[str]:
        try:
            self.run(context)
        except UserError as error:
            self.report({"ERROR"}, in_lines(with_button(str(error))))
        except OSError as error:
            self.report({"ERROR"}, in_lines(f"{error}. Check the path, its permissions and the free space."))
        else:
            redraw()
            return {"FINISHED"}
        return {"CANCELLED"}


class SceneOperator(Operator):
    """Works on the scene's objects, whose meshes are only up to date in Object Mode."""

    bl_options = UNDOABLE

    @classmethod
    def poll(cls, context: Any) -> bool:
        cls.poll_message_set("Switch to Object Mode first")
        return context.mode == "OBJECT"


class AsksAboutObstacles:
    """From a button, first offers to hide what is in the way. An answer of no is remembered."""

    hide_obstacles: BoolProperty(
        name="Hide them",
        description="Hide them in the viewport and in renders. Nothing is deleted, and the Outliner shows them again",
        options={"SKIP_SAVE"},
    )
    asked: BoolProperty(options=ONCE)

    def in_the_way(self, scene: Any) -> list[Any]:
        return obstacles.obstacles(scene)

    def offered(self, scene: Any) -> list[Any]:
        kept = scene.oysterforge.kept.splitlines()
        return [obj for obj in self.in_the_way(scene) if obj.name not in kept]

    def invoke(self: Any, context: Any, event: Any) -> set[str]:
        if not self.offered(context.scene):
            return self.execute(context)
        self.hide_obstacles = self.asked = True
        return context.window_manager.invoke_props_dialog(self, width=340, confirm_text=self.bl_label)

    def draw(self: Any, context: Any) -> None:
        found = obstacles.names(self.offered(context.scene))
        self.layout.label(text="These would cover, light or lie in every frame:", icon="INFO")
        self.layout.prop(self, "hide_obstacles", text=f"Hide {found}", translate=False)

    def clear_the_way(self: Any, scene: Any) -> None:
        if self.hide_obstacles:
            obstacles.hide(self.offered(scene))
        elif self.asked:
            scene.oysterforge.kept += "".join(f"{obj.name}\n" for obj in self.offered(scene))
        if warning := obstacles.warning(scene):
            self.report({"WARNING"}, warning)


def with_button(message: str) -> str:
    """Names the button that does what a refusal advises."""
    return message + " The + beside the folder picks a new one." * bool(re.search("new (or empty )?folder", message))


def in_lines(message: str) -> str:
    """Blender cuts a long report off at the edge of the window, and the remedy comes last."""
    return re.sub(r"(?<=[.;]) ", "\n", message)


def settings_in_use(scene: Any) -> Settings:
    """The scene's settings. From now on the file holds them all."""
    store(scene, {})
    return scene_settings(scene)
