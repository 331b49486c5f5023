"""Blender's cameras as views and trajectories, and back."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Camera, Object, Scene
from mathutils import Matrix

from ..shared.calibration import calibrated_lens, covering_pinhole
from ..shared.errors import UserError
from ..shared.mesh import pose_matrix
from ..shared.pose_files import read_poses
from ..shared.settings import Settings
from ..shared.trajectory import Trajectory
from ..shared.view import View
from .narrowing import as_type
from .objects import world_pose
from .ownership import has_animation, users_own

_SENSOR_MM = 36


def camera_view(camera: Object, settings: Settings) -> View:
    """What Cycles renders from a camera. A calibrated lens takes the place of the camera's own."""
    if not isinstance(camera.data, Camera) or camera.data.type != "PERSP":
        raise UserError(f"'{camera.name}' is not a perspective camera. Set its type to Perspective.")
    width, height = settings.render.width, settings.render.height
    depsgraph = bpy.context.evaluated_depsgraph_get()
    camera = camera.evaluated_get(depsgraph)
    pose = world_pose(camera)
    pose = pose_matrix(pose[:3, :3] / np.linalg.norm(pose[:3, :3], axis=0), pose[:3, 3])
    if lens := calibrated_lens(settings):
        return View.through(covering_pinhole(lens), pose)
    projection = np.array(camera.calc_matrix_camera(depsgraph, x=width, y=height))
    centre = float(width / 2 * (1 - projection[0, 2])), float(height / 2 * (1 + projection[1, 2]))
    return View(pose, float(projection[0, 0] * width / 2), centre, width, height)


def aim(camera: Object, view: View) -> None:
    camera.matrix_world = Matrix(view.pose.tolist())
    data = as_type(camera.data, Camera)
    data.sensor_fit, data.sensor_width, data.lens = "HORIZONTAL", _SENSOR_MM, _SENSOR_MM * view.focal / view.width
    data.shift_x, data.shift_y = 0.5 - view.centre[0] / view.width, (view.centre[1] - view.height / 2) / view.width
    data.clip_start, data.clip_end, data.display_size = 0.005, 1000, 0.1


def keyframed_camera(scene: Scene, settings: Settings) -> Object | None:
    """The user's camera that moves over the timeline: the chosen one, or else the active one, or else any."""
    cameras = [obj for obj in users_own(scene.objects) if obj.type == "CAMERA"]
    if settings.camera.object:
        cameras = [obj for obj in cameras if obj.name == settings.camera.object]
    else:
        cameras = sorted((obj for obj in cameras if not obj.hide_render), key=lambda obj: obj != scene.camera)
    return next((obj for obj in cameras if _follows_animation(obj, set()) and _moves(scene, obj, settings)), None)


def with_camera_path(scene: Scene, settings: Settings) -> Settings:
    """A keyframed camera makes the batch a transect. No batch has more frames than its path has poses."""
    if settings.camera.object or not settings.transect.enabled:
        camera = keyframed_camera(scene, settings)
        if not camera:
            return settings
        settings = settings.changed({"camera.object": camera.name, "transect.enabled": True})
    return settings.changed({"batch.count": min(settings.batch.count, path_length(scene, settings) or np.inf)})


def path_length(scene: Scene, settings: Settings) -> int | None:
    """The poses on the user's own path, for settings from `with_camera_path`. None without one."""
    if settings.transect.enabled and settings.transect.trajectory:
        return len(read_poses(Path(settings.transect.trajectory)).positions)
    return len(timeline(scene)) if settings.transect.enabled and settings.camera.object else None


def timeline(scene: Scene) -> range:
    return range(scene.frame_start, scene.frame_end + 1, scene.frame_step)


def keyframed_trajectory(scene: Scene, camera: Object, settings: Settings) -> Trajectory:
    seconds = [(frame - scene.frame_start) * scene.render.fps_base / scene.render.fps for frame in timeline(scene)]
    return Trajectory(seconds, list(_views_over_time(scene, camera, settings)))


def _views_over_time(scene: Scene, camera: Object, settings: Settings) -> Generator[View, None, None]:
    current = scene.frame_current
    try:
        for frame in timeline(scene):
            scene.frame_set(frame)
            yield camera_view(camera, settings)
    finally:
        scene.frame_set(current)


def _moves(scene: Scene, camera: Object, settings: Settings) -> bool:
    with closing(_views_over_time(scene, camera, settings)) as views:
        first = next(views)
        return any(view.focal != first.focal or not np.allclose(view.pose, first.pose) for view in views)


def _follows_animation(obj: Object, visited: set[Object]) -> bool:
    """Its own, or that of a parent or of a constraint's target, such as a path."""
    visited.add(obj)
    leaders = {obj.parent, *(getattr(constraint, "target", None) for constraint in obj.constraints)} - visited
    own = has_animation(obj) or has_animation(obj.data)
    return own or any(_follows_animation(leader, visited) for leader in leaders if leader)
