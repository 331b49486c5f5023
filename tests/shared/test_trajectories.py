"""Pose files and the axes that they come in, against scipy's rotations. And specks, which have places in the scene."""

import random
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from oysterforge.shared.errors import UserError
from oysterforge.shared.pose_files import read_poses, tum_line
from oysterforge.shared.settings import Settings
from oysterforge.shared.specks import Specks
from oysterforge.shared.trajectory import load_trajectory
from oysterforge.shared.view import View

TUM = "# ground truth\n# timestamp tx ty tz qx qy qz qw\n1.5 0 0.25 1 0 0 0 1\n2.5 1.5 0.5 1 0 0 0.707107 0.707107\n"
SAME_POSES = {
    "tum": TUM,
    "no header": TUM.split("qw\n")[1],
    "csv": "time,x,y,z,qx,qy,qz,qw\r\n1.5,0,0.25,1,0,0,0,1\r\n\r\n2.5,1.5,0.5,1,0,0,0.707107,0.707107\r\n",
    "spreadsheet": "\ufeffDive 3;;;;\nTime (s);X (cm);Y (cm);Z (cm);Yaw (°)\n1,5;0;25;100;0\n2,5;150;50;100;90\n;;;;\n",
    "euroc": "#timestamp [ns],p_RS_R_x [m],p_RS_R_y [m],p_RS_R_z [m],q_RS_w [],q_RS_x [],q_RS_y [],q_RS_z []\n"
    "1500000000,0,0.25,1,1,0,0,0\n2500000000,1.5,0.5,1,0.707107,0,0,0.707107\n",
}
LOOKING_DOWN = View(np.eye(4), 100, (50, 50), 100, 100).moved(np.array([0, 0, 1]))


@pytest.fixture
def written(tmp_path):
    def path(text):
        (tmp_path / "path.csv").write_bytes(text.encode())
        return tmp_path / "path.csv"

    return path


@pytest.mark.parametrize("text", SAME_POSES.values(), ids=SAME_POSES)
def test_files_as_tools_and_spreadsheets_write_them(written, text):
    times, positions, turns = read_poses(written(text))
    assert times == pytest.approx([1.5, 2.5])
    assert positions == pytest.approx(np.array([(0, 0.25, 1), (1.5, 0.5, 1)]))
    assert turns == pytest.approx(Rotation.from_euler("z", [[0], [90]], degrees=True).as_matrix(), abs=1e-5)


def test_any_pose_survives_tum_form(written):
    turns = Rotation.concatenate([Rotation.random(200, 0), Rotation.from_rotvec(np.pi * np.eye(3))])
    poses = np.tile(np.eye(4), (len(turns), 1, 1))
    poses[:, :3, :3] = turns.as_matrix() @ np.diag([1, -1, -1])
    path = written("\n".join(tum_line(time, pose) for time, pose in enumerate(poses)))
    assert (Rotation.from_quat(np.loadtxt(path)[:, 4:]).inv() * turns).magnitude().max() < 1e-5
    assert read_poses(path).turns == pytest.approx(turns.as_matrix(), abs=1e-5)


@pytest.mark.parametrize(
    ("axes", "row"),
    [("opencv", "3,2,1,180,0,-90"), ("blender", "3,2,1,0,0,-90"), ("ros", "3,2,1,0,0,0"), ("ned", "2,3,-1,0,0,90")],
)
def test_each_kind_of_axes_gives_a_camera_that_looks_down_with_east_ahead(written, axes, row):
    path = written(f"x,y,z,roll_deg,pitch_deg,yaw_deg\n{row}")
    settings = Settings().changed({"transect.trajectory": str(path), "transect.axes": axes})
    (view,) = load_trajectory(settings, LOOKING_DOWN).views
    assert view.project(np.array([(3, 2, 0), (3.2, 2, 0), (3, 1.9, 0)])) == pytest.approx(
        np.array([(50, 50), (50, 30), (60, 50)])
    )


def test_map_coordinates_are_moved_to_the_origin_and_to_the_altitude(written):
    path = written("x,y,z\n380000.25,4300000,-7\n380001.25,4300000,-6.8")
    settings = Settings().changed({"transect.trajectory": str(path)})
    with pytest.raises(UserError, match=r"camera\.altitude_m"):
        load_trajectory(settings, LOOKING_DOWN)
    trajectory = load_trajectory(settings.changed({"camera.altitude_m": 1}), LOOKING_DOWN)
    assert np.array([view.position for view in trajectory.views]) == pytest.approx(np.array([(0, 0, 0.9), (1, 0, 1.1)]))
    assert trajectory.offset == pytest.approx((-380000.25, -4300000, 7.9))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no poses"),
        (TUM.replace("2.5", "1.5"), "line 4: time does not advance"),
        (TUM.replace("0.707107 0.707107", "1 1"), "line 4: .* not a unit quaternion"),
        (TUM.replace("0.25", "nan"), "line 3: .* lacks a number"),
        ("x,y,z\n0,0,1\n#REF!,0,1", "line 3: .* lacks a number"),
        ("x,y,z,yaw\n0,0,1,90", "unit of yaw"),
        ("x,y,z,qx,qy,qz\n0,0,1,0,0,0", "needs qx, qy, qz and qw"),
    ],
)
def test_a_faulty_file_is_named_with_its_line(written, text, message):
    with pytest.raises(UserError, match=rf"path\.csv.*{message}"):
        read_poses(written(text))


def test_damaged_files_give_poses_or_a_plain_error(written):
    dice = random.Random(0)
    for _ in range(600):
        letters = list(dice.choice(list(SAME_POSES.values())))
        for _ in range(dice.randint(1, 4)):
            letters[dice.randrange(len(letters))] = dice.choice(["", *'\n\0,;"#-e9x ', "1e999"])
        with suppress(UserError):
            assert all(part is None or np.isfinite(part).all() for part in read_poses(written("".join(letters))))


def test_a_speck_has_the_disparity_of_its_depth_drifts_and_hides_behind_the_reef():
    specks = Specks(6, 1, np.array([0.02, 0, 0]), seed=3)
    left = replace(LOOKING_DOWN, focal=500, centre=(250, 250), width=500, height=500)
    matrix, far = np.array([[500, 0, 249.5], [0, 500, 249.5], [0, 0, 1]]), np.full((500, 500), 9.0)
    points = specks.near(left, 0)[0]
    points = points[(np.abs(points[:, :2]).max(axis=1) < 0.35 * (1 - points[:, 2])) & (points[:, 2] > 0.1)]
    assert len(points)
    for baseline, time in ((0, 0), (0.04, 0), (0.04, 1)):
        light = specks.picture(left.moved(np.array([baseline, 0, 0])), far, time, 500)
        drifted = points + specks.current * time
        pixels = cv2.projectPoints(drifted, np.array([np.pi, 0, 0]), np.array([-baseline, 0, 1.0]), matrix, None)[0]
        for x, y in pixels.reshape(-1, 2).round().astype(int):
            assert light[y, x] == light[y - 3 : y + 4, x - 3 : x + 4].max() > 0
    assert not specks.picture(left, far / 1000, 0, 500).any()
