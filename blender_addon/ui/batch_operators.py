# pyright: reportInvalidTypeForm=false
"""Start, watch and cancel the background batch."""

import re
import time
from itertools import count
from pathlib import Path

import bpy
from bpy.props import StringProperty
from bpy.types import Event, Object, Scene

from ...shared.dataset import DatasetFolder
from ...shared.errors import UserError
from .. import obstacles
from ..devices import gpus
from ..narrowing import Context, current_context
from ..ownership import GENERATED
from ..storage import absolute_folder
from .base import (
    INTERNAL,
    ONCE,
    UNDOABLE,
    ObstacleOperator,
    Operator,
    Status,
    in_lines,
    settings_in_use,
)
from .job import Job
from .properties import output_folder, output_text, state_of
from .specimens import SEED
from .viewport import redraw_sidebars

latest: Job | None = None  # It outlives the file that it was started from


def running() -> Job | None:
    return latest if latest and not latest.outcome else None


def watch() -> float | None:
    """A timer: returns the seconds until its next call."""
    if not latest:
        return None
    started = time.monotonic()
    latest.refresh()
    redraw_sidebars()
    if running():
        return max(0.5, 30 * (time.monotonic() - started))  # Counting a huge folder must not slow the window
    if not bpy.app.background:
        with current_context().temp_override(window=current_context().window_manager.windows[0]):
            getattr(bpy.ops, "oysterforge").report_batch("INVOKE_DEFAULT")
    return None


def stop() -> None:
    global latest
    if latest:
        latest.stop()
    latest = None


class OYSTERFORGE_OT_render_batch(ObstacleOperator):
    """Scatter and render every frame in the background. A folder that was begun is resumed or extended"""

    bl_idname, bl_label = "oysterforge.render_batch", "Render Batch"

    def find_obstacles(self, scene: Scene) -> list[Object]:
        """An oyster that was added to try the sliders, or duplicated in a reef, would lie in every frame."""
        left_over = [obj for obj in obstacles.own_oysters() if SEED in obj or GENERATED in obj]
        return obstacles.obstacles(scene) + left_over

    def run(self, context: Context) -> None:
        global latest
        if running():
            raise UserError("A batch is already rendering. Wait for it, or cancel it.")
        scene = context.scene
        settings = settings_in_use(scene)
        gpus(settings.batch.device)
        self.hide_offered(scene)
        latest = Job(DatasetFolder(output_folder(scene)), settings.batch.count)
        if not bpy.app.timers.is_registered(watch):
            bpy.app.timers.register(watch, persistent=True)


class OYSTERFORGE_OT_cancel_batch(Operator):
    """Stop rendering. Finished frames are kept"""

    bl_idname, bl_label = "oysterforge.cancel_batch", "Cancel"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return running() is not None

    def run(self, context: Context) -> None:
        if job := running():
            job.cancel()


class OYSTERFORGE_OT_report_batch(bpy.types.Operator):
    """Blender shows a report only if an event led to it, so this waits for one event"""

    bl_idname, bl_label, bl_options = "oysterforge.report_batch", "Render Batch", INTERNAL

    def invoke(self, context: bpy.types.Context, event: Event) -> Status:
        self.timer = current_context().window_manager.event_timer_add(0.01, window=current_context().window)
        current_context().window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: Event) -> Status:
        current_context().window_manager.event_timer_remove(self.timer)
        if latest and latest.failed:
            self.report({"ERROR"}, in_lines(latest.outcome))
        elif latest:
            self.report({"INFO"}, latest.outcome)
        return {"FINISHED", "PASS_THROUGH"}


class OYSTERFORGE_OT_new_folder(Operator):
    """Switch to an unused folder beside this one. A dataset keeps to the settings that it was begun with"""

    bl_idname, bl_label, bl_options = "oysterforge.new_folder", "New Folder", UNDOABLE
    field: StringProperty(default="output", options=ONCE)

    def run(self, context: Context) -> None:
        stem = re.sub(r"-\d{1,3}$", "", re.sub(r"(?<=[^/\\])[/\\]+$", "", output_text(context.scene, self.field)))
        numbered = (f"{stem}-{number}" for number in count(2))
        unused = next(text for text in numbered if not Path(absolute_folder(text)).exists())
        setattr(state_of(context.scene), self.field, unused)


CLASSES = (
    OYSTERFORGE_OT_render_batch,
    OYSTERFORGE_OT_cancel_batch,
    OYSTERFORGE_OT_report_batch,
    OYSTERFORGE_OT_new_folder,
)
