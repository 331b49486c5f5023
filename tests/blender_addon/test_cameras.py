"""Lenses, paths and the extra outputs, by reprojection. OpenCV projects, and knows only what the files say."""

import bpy
import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from oysterforge.blender_addon.cameras import with_camera_path
from oysterforge.blender_addon.export import render_frames, write_poses
from oysterforge.blender_addon.objects import OYSTER_ID, STATE
from oysterforge.blender_addon.own_parts import gather
from oysterforge.blender_addon.pictures import read_picture
from oysterforge.shared.dataset import DatasetFolder, frame_name
from oysterforge.shared.errors import UserError
from oysterforge.shared.files import read_json
from oysterforge.shared.settings_files import load_preset

SETTINGS = load_preset("paper").changed(
    {
        **{"render.width": 160, "render.height": 120, "render.samples": 1, "render.denoise": False},
        **{"reef.count": 1, "shell.length_mm": 5, "camera.altitude_m": 0.8, "camera.tilt": 20, "batch.count": 1},
        **{"labels.min_visible": 0, "labels.min_area": 0, "labels.min_contrast": 0, "labels.live": True},
    }
)
INTRINSICS = [150, 155, 83.2, 56.7]
BARREL, FISHEYE = [-0.25, 0.07, 0.004, -0.003, 0.01], [0.0342, 0.0677, -0.0741, 0.0299]
CALIBRATED = {"camera.intrinsics": INTRINSICS, "camera.coefficients": BARREL}
FIRST_MARKER = 1000
RADIUS = 0.02


@pytest.fixture
def markers(scene):
    """Balls that count as oysters, at known places above the seabed."""
    places = np.array([(x, y, 0.1 + 0.1 * x * y) for x in np.arange(-3, 4) * 0.12 for y in np.arange(-3, 4) * 0.12])
    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=3, radius=RADIUS)
    ball = bpy.context.object
    for number, place in enumerate(places, FIRST_MARKER):
        scene.collection.objects.link(obj := ball.copy())
        obj.location, obj[STATE], obj[OYSTER_ID] = place, "live", number
    bpy.data.objects.remove(ball)
    return places


@pytest.fixture
def render(scene, tmp_path):
    def folder_of(changes):
        settings = with_camera_path(scene, SETTINGS.changed(changes))
        folder = DatasetFolder(tmp_path / str(len(list(tmp_path.iterdir()))))
        list(render_frames(folder, scene, settings, gather(scene, settings), range(settings.batch.count)))
        write_poses(folder)
        return folder

    return folder_of


def opencv_pose(record):
    """Camera to world."""
    pose = np.array(record["camera"]["pose"])
    return Rotation.from_matrix(pose[:3, :3] @ np.diag([1, -1, -1])), pose[:3, 3]


def tum_poses(path):
    rows = np.loadtxt(path, ndmin=2)
    return rows[:, 0], [(Rotation.from_quat(row[4:]), row[1:4]) for row in rows]


def projected(points, camera, pose):
    if lens := camera.get("lens"):
        fx, fy, cx, cy = (lens[key] for key in ("fx", "fy", "cx", "cy"))
    else:
        fx, fy, cx, cy = camera["focal_px"], camera["focal_px"], *np.subtract(camera["centre_px"], 0.5)
    project = cv2.fisheye.projectPoints if lens and lens["model"] == "fisheye" else cv2.projectPoints
    turn = pose[0].inv()
    matrix, coefficients = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]]), lens["distortion"] if lens else [0.0] * 4
    return project(points[None], turn.as_rotvec(), -turn.apply(pose[1]), matrix, np.array(coefficients))[0].reshape(
        -1, 2
    )


def reprojection_error(folder, markers, index=0, pose=None, camera=None):
    """RMS pixels between the middles of the markers that are wholly in view, and where OpenCV puts them."""
    record, instances = read_json(folder.frame(frame_name(index))), read_picture(folder.instances(frame_name(index)))
    border = np.concatenate([instances[0], instances[-1], instances[:, 0], instances[:, -1]])
    ids = np.setdiff1d(instances[instances >= FIRST_MARKER], border)
    assert len(ids) >= 6
    middles = np.array([np.argwhere(instances[..., 0] == number).mean(0)[::-1] for number in ids])
    expected = projected(markers[ids - FIRST_MARKER], camera or record["camera"], pose or opencv_pose(record))
    return np.sqrt(np.mean(np.sum((middles - expected) ** 2, axis=1)))


@pytest.mark.parametrize(("model", "coefficients"), [("pinhole", [0] * 5), ("pinhole", BARREL), ("fisheye", FISHEYE)])
def test_a_calibrated_lens_reprojects(render, markers, model, coefficients):
    folder = render(CALIBRATED | {"camera.coefficients": coefficients, "camera.lens_model": model})
    asked = dict(zip(("fx", "fy", "cx", "cy"), INTRINSICS, strict=True)) | {"model": model, "distortion": coefficients}
    assert reprojection_error(folder, markers) < 0.3
    assert reprojection_error(folder, markers, camera={"lens": asked}) < 0.3
    assert reprojection_error(folder, markers, camera={"lens": asked | {"cx": asked["cx"] + 0.5}}) > 0.4


def test_a_calibration_file_is_scaled_to_the_frames(render, markers, tmp_path):
    file = cv2.FileStorage(str(tmp_path / "lens.yml"), cv2.FILE_STORAGE_WRITE)
    file.write("image_width", 1600)
    file.write("image_height", 1200)
    file.write("camera_matrix", np.array([[1500, 0, 836.5], [0, 1550, 571.5], [0, 0, 1]]))
    file.write("distortion_coefficients", np.array([BARREL]))
    file.release()
    by_file, typed = render({"camera.lens": str(tmp_path / "lens.yml")}), render(CALIBRATED)
    assert by_file.instances("000000").read_bytes() == typed.instances("000000").read_bytes()


def test_depth_and_normals_lie_on_the_surfaces_and_the_altitude_holds(render, markers):
    folder = render(
        CALIBRATED | {"render.depth": True, "render.normals": True, "seabed.relief_mm": 0, "render.bump": 1}
    )
    turn, position = opencv_pose(read_json(folder.frame("000000")))
    assert position[2] == pytest.approx(0.8, abs=0.005)
    instances, depth = (read_picture(path("000000"))[..., 0] for path in (folder.instances, folder.depth))
    rows, columns = np.nonzero(instances >= FIRST_MARKER)
    matrix = np.array([[150, 0, 83.2], [0, 155, 56.7], [0, 0, 1]])
    rays = cv2.undistortPoints(np.column_stack([columns, rows])[None].astype(float), matrix, np.array(BARREL))
    points = np.insert(rays.reshape(-1, 2), 2, 1, axis=1) * depth[rows, columns, None] / 1000
    outward = turn.apply(points) + position - markers[instances[rows, columns] - FIRST_MARKER]
    assert np.median(np.abs(np.linalg.norm(outward, axis=1) - RADIUS)) < 0.001
    normals = read_picture(folder.normals("000000"))[rows, columns] / 32767.5 - 1
    seabed = read_picture(folder.normals("000000"))[instances == 0] / 32767.5 - 1
    assert np.percentile(seabed[:, 2], 2) > 0.999, "a level seabed, whatever its texture"
    assert np.median(np.sum(normals * outward, axis=1) / np.linalg.norm(outward, axis=1)) > np.cos(np.radians(15))


def test_a_trajectory_is_flown_and_comes_back_as_tum_poses(render, markers, tmp_path):
    turns = Rotation.from_euler("xyz", [(180, 0, 0), (170, 8, 30), (195, -6, 80)], degrees=True)
    positions, times = [(0, 0, 0.8), (0.1, 0.05, 0.9), (-0.1, 0.1, 0.75)], 1.7e9 + np.array([0.25, 0.3, 0.42])
    np.savetxt(tmp_path / "path.txt", np.column_stack([times, positions, turns.as_quat()]), "%.6f")
    path = {"transect.trajectory": str(tmp_path / "path.txt"), "camera.altitude_m": 0, "batch.count": 100}
    folder = render(CALIBRATED | path)
    written, poses = tum_poses(folder.poses)
    assert written == pytest.approx(times, abs=1e-6)
    for index, pose in enumerate(poses):
        assert reprojection_error(folder, markers, index, (turns[index], np.array(positions[index]))) < 0.3
        assert reprojection_error(folder, markers, index, pose) < 0.3


def test_a_keyframed_camera_flies_over_one_reef_unasked(scene, render, markers):
    bpy.ops.object.camera_add()
    camera = bpy.context.object
    camera.data.lens, scene.frame_start, scene.frame_end, scene.frame_step, scene.render.fps = 35, 10, 20, 5, 25
    for frame, location, rotation in ((10, (-0.1, 0, 0.8), (0, 0, 0)), (20, (0.1, -0.1, 0.9), (0.2, 0, 0.5))):
        camera.location, camera.rotation_euler = location, rotation
        camera.keyframe_insert("location", frame=frame)
        camera.keyframe_insert("rotation_euler", frame=frame)
    folder = render({"batch.count": 100, "reef.count": 30, "shell.length_mm": 60})
    times, poses = tum_poses(folder.poses)
    assert times == pytest.approx([0, 0.2, 0.4])
    assert np.array([poses[0][1], poses[2][1]]) == pytest.approx(np.array([(-0.1, 0, 0.8), (0.1, -0.1, 0.9)]))
    truth = {oyster["id"]: oyster["pose"] for oyster in read_json(folder.transect)["oysters"]}
    for index, pose in enumerate(poses):
        assert reprojection_error(folder, markers, index, pose) < 0.3
        oysters = read_json(folder.frame(frame_name(index)))["oysters"]
        assert min(o["id"] for o in oysters) < FIRST_MARKER and all(o["pose"] == truth[o["id"]] for o in oysters)


def test_a_generated_transect_turns_and_rocks(render, markers):
    run = {"enabled": True, "length_m": 0.2, "step_mm": 100, "surge": 0, "turn": 90, "rock": 10, "fps": 4}
    folder = render({f"transect.{key}": value for key, value in run.items()} | CALIBRATED | {"batch.count": 3})
    times, poses = tum_poses(folder.poses)
    rights = np.array([turn.apply((1, 0, 0)) for turn, _ in poses])
    assert times == pytest.approx([0, 0.25, 0.5])
    assert np.degrees(np.arctan2(rights[:, 1], rights[:, 0])) == pytest.approx([0, 45, 90], abs=2)
    assert 0.2 < np.degrees(np.abs(rights[:, 2]).max()) <= 10
    assert max(reprojection_error(folder, markers, index, pose) for index, pose in enumerate(poses)) < 0.3


def test_the_right_camera_of_a_stereo_pair_sits_at_the_baseline(render, markers):
    folder = render(CALIBRATED | {"camera.baseline_mm": 60})
    turn, position = opencv_pose(read_json(folder.frame("000000")))
    assert reprojection_error(folder, markers) < 0.3
    assert reprojection_error(folder.right, markers, pose=(turn, position + turn.apply((0.06, 0, 0)))) < 0.3
    assert reprojection_error(folder.right, markers, pose=(turn, position)) > 5


def test_the_water_free_twin_is_the_same_in_any_water(render, markers):
    twins = CALIBRATED | {"render.water_free": True, "water.type": "ocean", "water.turbidity": 1}
    murky = {"water.type": "estuary", "water.turbidity": 2, "camera.blur": 2, "camera.noise": 0.05}
    clear, thick = (render(twins), render(twins | murky))
    image, twin, other_twin = (
        read_picture(path("000000")).astype(int) for path in (thick.image, thick.water_free, clear.water_free)
    )
    assert np.abs(twin - other_twin).mean() == 0 < 15 < np.abs(twin - image).mean()


def test_nothing_extra_is_written_unasked(render):
    folder = render({})
    assert {path.name for path in folder.root.iterdir()} <= {"frames", "images", "instances", "masks", "ignore"}


@pytest.mark.parametrize(
    ("changes", "remedy"),
    [
        ({"camera.intrinsics": [1500, 1500, 960, 540]}, "render at the size that they were calibrated at"),
        ({"camera.coefficients": BARREL}, "Give fx, fy, cx and cy too"),
        (CALIBRATED | {"camera.coefficients": [-0.9]}, "folds back"),
        ({"transect.trajectory": "nowhere.txt"}, "nowhere.txt does not exist"),
    ],
)
def test_a_camera_that_cannot_be_is_refused(render, changes, remedy):
    with pytest.raises(UserError, match=remedy):
        render(changes)
