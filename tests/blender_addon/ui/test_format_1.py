"""Files that the first release wrote. They are never made again: every later release must open them."""

import shutil
import subprocess
from pathlib import Path

import bpy
import numpy as np
import pytest

from oysterforge.blender_addon.fingerprints import objects_digest
from oysterforge.blender_addon.objects import own_rendered_objects, oysters_in
from oysterforge.blender_addon.own_parts import gather
from oysterforge.blender_addon.pictures import read_picture
from oysterforge.blender_addon.storage import scene_settings
from oysterforge.blender_addon.ui.properties import output_folder
from oysterforge.shared.dataset import DatasetFolder
from oysterforge.shared.files import read_json
from oysterforge.shared.labels import describe_instances
from oysterforge.shared.launch import batch_command
from oysterforge.shared.settings import dotted
from oysterforge.shared.settings_files import load_preset, load_settings

FIXTURES = Path(__file__).parents[2] / "fixtures" / "format-1"
SETTINGS = FIXTURES / "settings" / "site.toml"


def test_a_settings_file_gives_all_its_values():
    settings = load_settings(SETTINGS, load_preset("paper"))
    assert (settings.water.type, settings.water.colour, settings.shell.layers) == ("custom", (0.3, 0.5, 0.4), (7, 8))
    assert (settings.labels.gaping, settings.batch.seed, settings.shell.outline[3]) == (False, 5, (0.543, 0.379))
    for key, value in dotted(read_json(FIXTURES / "dataset" / "dataset.json")["settings"]).items():
        assert np.array_equal(settings.flat()[key], value), key


def test_a_dataset_opens_and_is_extended_by_the_frames_it_would_have_had(ops, shown_pixels, tmp_path):
    old, new = DatasetFolder(FIXTURES / "dataset"), DatasetFolder(shutil.copytree(FIXTURES / "dataset", tmp_path / "d"))
    new.frame("000001").unlink()
    subprocess.run(batch_command(None, [str(new.root), f"--config={SETTINGS}", "--count=3"]), check=True)
    assert new.complete_frames() == [*old.complete_frames(), "000002"] == ["000000", "000001", "000002"]
    for name in old.complete_frames():
        for kind, tolerance in (("instances", 0), ("mask", 0), ("depth", 0.1), ("image", 4)):
            before, after = (read_picture(getattr(folder, kind)(name)).astype(int) for folder in (old, new))
            assert np.abs(before - after).mean() <= tolerance, kind
        described = describe_instances(read_picture(new.instances(name))[..., 0])
        assert [{key: o[key] for key in described[0]} for o in read_json(old.frame(name))["oysters"]] == described
    ops.browse(directory=str(old.root))
    assert np.array_equal(shown_pixels("IMAGE"), read_picture(old.image("000000")))


@pytest.mark.parametrize("scatter", [False, True])
def test_a_blend_file_keeps_its_settings_objects_and_reef(ops, tmp_path, scatter):
    project = shutil.copytree(FIXTURES / "blend", tmp_path.resolve() / "project")
    bpy.ops.wm.open_mainfile(filepath=str(project / "reef.blend"))
    scene = bpy.context.scene
    settings, state = scene_settings(scene), scene.oysterforge
    assert (settings.shell.mu1, settings.water.type, settings.batch.seed, settings.camera.scale) == (
        120,
        "bay",
        9,
        (25, 25),
    )
    assert (settings.seabed.surface, settings.shell.textures) == ("Sandbank", str(project / "photos"))
    assert (state.frame, state.colouring, output_folder(scene)) == (2, "CLASS", project / "frames")
    if scatter:
        ops.scatter()
    assert len(oysters_in(scene)) == 5 and [obj.name for obj in own_rendered_objects()] == ["Sandbank"]
    assert objects_digest(gather(scene, settings).own) == "e58fd0784bfd75a5"  # Its datasets hold this
    ops.export()
    oysters = read_json(DatasetFolder(project / "frames").frame("scene-0001"))["oysters"]
    expected = [(1, "live", 97), (2, "live", 20), (3, "empty", 10), (4, "live", 39), (5, "empty", 15)]
    assert [(oyster["id"], oyster["state"], oyster["area"]) for oyster in oysters] == expected


def test_a_duplicate_in_a_blend_files_reef_is_kept(ops):
    bpy.ops.wm.open_mainfile(filepath=str(FIXTURES / "blend" / "reef.blend"))
    oyster = oysters_in(bpy.context.scene)[0]
    oyster.users_collection[0].objects.link(duplicate := oyster.copy())
    ops.scatter()
    assert own_rendered_objects() == [duplicate, bpy.data.objects["Sandbank"]]
