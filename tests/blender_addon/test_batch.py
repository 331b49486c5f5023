"""`batch.py` as users start it."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from oysterforge.shared.dataset import DatasetFolder
from oysterforge.shared.formats import DATASET
from oysterforge.shared.launch import BATCH_SCRIPT, batch_command

TINY = ["--size=48", "--set=reef.bare_share=0"]


def batch(out, *options, program=None):
    command = batch_command(program, [str(out), *TINY, *options])
    return subprocess.run(command, capture_output=True, text=True, cwd=BATCH_SCRIPT.parent, check=False)


def pixels(folder, kind, index):
    return np.array(Image.open(folder / kind / f"{index:06d}.png")).astype(int)


def record(folder, index):
    return json.loads((folder / "frames" / f"{index:06d}.json").read_text())


def assert_same_frames(folder, serial, indices):
    for index in indices:
        np.testing.assert_array_equal(pixels(folder, "instances", index), pixels(serial, "instances", index))
        assert record(folder, index) == record(serial, index)
        assert np.abs(pixels(folder, "images", index) - pixels(serial, "images", index)).mean() < 1


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    out = tmp_path_factory.mktemp("serial") / "données 牡蠣"
    result = batch(out, "--count=6", "--workers=1")
    assert result.returncode == 0, result.stderr
    assert "6/6 frames" in result.stderr
    return out


def test_the_folders_files_agree(serial):
    assert json.loads((serial / "dataset.json").read_text())["format"] == DATASET.version
    modes = [Image.open(serial / kind / "000000.png").mode for kind in ("images", "masks", "instances")]
    assert modes == ["RGB", "L", "I;16"] and Image.open(serial / "contact-sheet.jpg").width > 8 * 48
    for index in range(6):
        instances = pixels(serial, "instances", index)
        np.testing.assert_array_equal(pixels(serial, "masks", index), 255 * (instances > 0))
        areas = dict(zip(*np.unique(instances[instances > 0], return_counts=True), strict=True))
        assert {oyster["id"]: oyster["area"] for oyster in record(serial, index)["oysters"]} == areas


def test_a_frame_is_the_same_alone_and_after_a_resume_with_workers(serial, tmp_path):
    assert batch(tmp_path, "--count=5", "--shard=4/5").returncode == 0
    assert [path.name for path in (tmp_path / "frames").iterdir()] == ["000004.json"]
    written = (tmp_path / "images" / "000004.png").stat().st_mtime_ns
    (tmp_path / "images" / "000001.png").write_text("half written")
    assert batch(tmp_path, "--count=6", "--workers=2").returncode == 0
    assert_same_frames(tmp_path, serial, range(6))
    assert (tmp_path / "images" / "000004.png").stat().st_mtime_ns == written


def test_a_folder_from_before_a_setting_extends_only_at_its_default(serial, tmp_path):
    path = shutil.copytree(serial, tmp_path / "old") / "dataset.json"
    stored = json.loads(path.read_text())
    del stored["settings"]["clutter"]["boulders"]
    path.write_text(json.dumps(stored))
    assert "boulders" in batch(path.parent, "--count=7", "--set=clutter.boulders=5").stderr
    assert batch(path.parent, "--count=7", "--workers=1").returncode == 0


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--seed=1", "seed was 0, now 1"),
        ("--set=shell.textures=nowhere", "nowhere does not exist"),
        ("--device=hip", "no hip device"),
        ("--blend=lost.blend", "Cannot open lost.blend"),
    ],
)
def test_refusals_exit_non_zero_and_change_nothing(serial, option, message):
    before = sorted(serial.rglob("*"))
    result = batch(serial, "--count=7", option)
    assert result.returncode == 1 and message in result.stderr and "Traceback" not in result.stderr
    assert sorted(serial.rglob("*")) == before


@pytest.mark.parametrize(("held", "shard"), [("", []), ("", ["--shard=0/2"]), ("0-of-2", ["--shard=0/2"])])
def test_a_folder_in_use_is_refused(serial, held, shard):
    with DatasetFolder(serial).locked(held):
        result = batch(serial, "--count=7", *shard)
    assert result.returncode == 1 and "in use" in result.stderr


def test_a_shard_goes_on_beside_another_and_a_worker_checks_its_settings(serial):
    with DatasetFolder(serial).locked("0-of-2"):
        assert batch(serial, "--count=6", "--shard=1/2").returncode == 0
        assert "seed was 0" in batch(serial, "--count=7", "--workers=1", "--worker=0", "--seed=1").stderr


def test_a_transect_keeps_its_ids_and_tells_the_truth(tmp_path):
    options = ["--set=transect.enabled=true", "--set=transect.length_m=0.4", "--set=render.depth=true", "--count=3"]
    assert (
        batch(tmp_path / "all", *options).returncode == batch(tmp_path / "one", *options, "--shard=2/3").returncode == 0
    )
    assert_same_frames(tmp_path / "one", tmp_path / "all", [2])
    truth = json.loads((tmp_path / "all" / "transect.json").read_text())
    poses = {oyster["id"]: oyster["pose"] for oyster in truth["oysters"]}
    first, last = ({o["id"]: o for o in record(tmp_path / "all", index)["oysters"]} for index in (0, 2))
    assert truth["count"] == len(poses) > len(first) and first.keys() & last.keys() and first != last
    assert all(oyster["pose"] == poses[oyster["id"]] for oyster in (first | last).values())
    assert 50 < np.median(pixels(tmp_path / "all", "depth", 0)) < 2000


def test_the_blender_program_gives_the_same_labels(blender_program, tmp_path):
    # Visibility is judged on the picture, and so an oyster at its limit can go either way without the denoiser.
    words, serial, tmp_path = ["--count=2", "--set=labels.min_contrast=0"], tmp_path / "package", tmp_path / "program"
    assert batch(serial, *words, "--workers=1").returncode == 0
    result = batch(tmp_path, *words, "--workers=2", program=blender_program)
    assert result.returncode == 0, result.stderr
    for index in range(2):
        np.testing.assert_array_equal(pixels(tmp_path, "instances", index), pixels(serial, "instances", index))
    denoised = json.loads((tmp_path / "dataset.json").read_text())["denoised"]
    assert ("no denoiser" in result.stderr) != denoised
    assert batch(tmp_path, "--seed=9", program=blender_program).returncode == 1


def test_the_users_photos(real_data, tmp_path):
    shutil.copytree(real_data / "shell-photos", tmp_path / "shells", copy_function=shutil.copyfile)
    options = [f"--set=shell.textures={tmp_path / 'shells'}", f"--set=seabed.textures={real_data / 'seabed-photos'}"]
    assert batch(tmp_path / "out", "--count=1", *options).returncode == 0
    Path(tmp_path / "shells" / "1.jpg").write_bytes((real_data / "seabed-photos" / "sand.jpg").read_bytes())
    assert "textures was" in batch(tmp_path / "out", "--count=2", *options).stderr


def test_settings_that_make_no_frame_leave_the_folder_free(tmp_path):
    crowded = [
        "--set=camera.scale=1",
        "--set=clutter.shell_hash=10000",
        "--set=clutter.presence=1",
        "--set=reef.density=1",
    ]
    assert "clutter.shell_hash gives over" in batch(tmp_path, "--count=1", *crowded).stderr
    assert batch(tmp_path, "--count=1").returncode == 0
