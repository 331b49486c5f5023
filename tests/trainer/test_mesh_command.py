import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from mishaps import contents

import oysterforge as of
from oysterforge.shared.formats import MESH_MODEL
from oysterforge.shared.mesh_folder import MeshFolder
from oysterforge.trainer.meshes import MeshOyster

CHANGES = {"shell.points": 24, "seabed.ground": "mud"}


def test_a_kill_and_a_full_disk_leave_what_an_unbroken_call_writes(tmp_path):
    resource, whole, broken = pytest.importorskip("resource"), tmp_path / "whole", tmp_path / "broken"
    models = of.export_meshes(str(whole), of.Settings.load("reef", CHANGES), count=2, format="obj")
    assert [(model.visual.name, len(model.oysters)) for model in models] == [("visual.obj", 1)] * 2
    assert models[0].collision.is_file() and models[0].oysters[0].size_mm != models[1].oysters[0].size_mm

    command = [sys.executable, "-m", "oysterforge.trainer", "meshes", broken, "--count=2", "--format=obj"]
    command += [f"--set={key}={value}" for key, value in CHANGES.items()]
    with subprocess.Popen(command, start_new_session=True) as killed:
        while killed.poll() is None and not list(broken.glob("*/oysters.json")):
            time.sleep(0.01)
        os.killpg(killed.pid, signal.SIGKILL)
    room = max(path.stat().st_size for path in models[1].visual.parent.iterdir()) - 1000
    starved = subprocess.run(
        command,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert starved.returncode == 1 and "free space" in starved.stderr and "Traceback" not in starved.stderr
    subprocess.run(command, check=True)
    assert contents(broken) == contents(whole)


def test_the_first_format_opens():
    folder = MeshFolder(Path(__file__).parents[1] / "fixtures" / "meshes-1")
    (oyster,) = MESH_MODEL.read(folder.description("oyster-0000"))["oysters"]
    assert folder.read_record()["mesh_format"] == "obj" and MeshOyster(**oyster).name == "oyster_0001"


def test_shells_grow_as_arrays_in_metres():
    settings = of.Settings.load("paper", {"shell.length_mm": 90})
    first, second = of.grow_shells(2, settings, seed=4)
    assert np.ptp(first.mesh.vertices[:, 0]) == pytest.approx(0.09, rel=0.1)
    assert first.mesh.triangles.max() == len(first.mesh.vertices) - 1 and first.state == "empty"
    assert np.array_equal(of.grow_shells(2, settings, seed=4)[1].mesh.vertices, second.mesh.vertices)


@pytest.mark.parametrize(("options", "message"), [({"format": "gltf"}, "mesh format"), ({}, "already holds other")])
def test_mistakes_are_refused_before_blender_starts(tmp_path, options, message):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(of.UserError, match=message):
        of.export_meshes(tmp_path, **options)
