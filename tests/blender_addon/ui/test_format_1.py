"""Files that the first release wrote. They are never made again: every later release must open them."""

import shutil
import subprocess
import tomllib
from pathlib import Path

import bpy
import numpy as np
import pytest

from oysterforge.blender_addon.fingerprints import objects_digest
from oysterforge.blender_addon.objects import own_rendered_objects, oysters_in
from oysterforge.blender_addon.own_parts import gather
from oysterforge.blender_addon.pictures import read_picture
from oysterforge.blender_addon.storage import STORE, scene_settings, store
from oysterforge.blender_addon.ui import live
from oysterforge.blender_addon.ui.properties import output_folder
from oysterforge.blender_addon.ui.viewport import areas, space_of
from oysterforge.blender_addon.ui.viewport_water import haze
from oysterforge.shared.dataset import DatasetFolder
from oysterforge.shared.files import read_json
from oysterforge.shared.formats import BLEND, FRAME
from oysterforge.shared.labels import describe_instances
from oysterforge.shared.launch import batch_command
from oysterforge.shared.settings import Settings, dotted
from oysterforge.shared.settings_files import load_preset, load_settings

FIXTURES = Path(__file__).parents[2] / "fixtures" / "format-1"
SETTINGS = FIXTURES / "settings" / "site.toml"


def test_a_settings_file_gives_all_its_values():
    settings = load_settings(SETTINGS, load_preset("paper"))
    assert (settings.water.type, settings.water.colour, settings.shell.layers) == ("custom", (0.3, 0.5, 0.4), (7, 8))
    assert (settings.labels.gaping, settings.batch.seed, settings.shell.outline[3]) == (False, 5, (0.543, 0.379))
    for key, value in dotted(read_json(FIXTURES / "dataset" / "dataset.json")["settings"]).items():
        assert np.array_equal(settings.flat()[key], value), key


def render(folder, *options):
    return subprocess.run(batch_command(None, [str(folder.root), *options]), capture_output=True, text=True)


def test_a_dataset_opens_but_takes_no_frames_of_another_look(ops, shown_pixels, tmp_path):
    old = DatasetFolder(shutil.copytree(FIXTURES / "dataset", tmp_path / "d"))
    assert render(old, f"--config={SETTINGS}", "--count=2").returncode == 0
    refusal = render(old, f"--config={SETTINGS}", "--count=3")
    assert refusal.returncode == 1 and "whose frames this release cannot make" in refusal.stderr
    assert old.complete_frames() == ["000000", "000001"] and read_json(old.record)["format"] == 1
    described = describe_instances(read_picture(old.instances("000001"))[..., 0])
    assert [{key: o[key] for key in described[0]} for o in FRAME.read(old.frame("000001"))["oysters"]] == described
    ops.browse(directory=str(old.root))
    assert np.array_equal(shown_pixels("IMAGE"), read_picture(old.image("000000")))


def test_the_papers_scene_is_extended_by_the_frames_it_would_have_had(tmp_path):
    old = DatasetFolder(FIXTURES / "paper-dataset")
    new = DatasetFolder(shutil.copytree(old.root, tmp_path / "d"))
    new.frame("000001").unlink()
    assert "black_level was" in render(new, "--preset=paper", "--size=64", "--set=camera.black_level=1").stderr
    assert render(new, "--preset=paper", "--size=64", "--count=3").returncode == 0
    assert new.complete_frames() == [*old.complete_frames(), "000002"]
    for kind, tolerance in (("instances", 0), ("mask", 0), ("image", 1)):
        before, after = (read_picture(getattr(folder, kind)("000001")).astype(int) for folder in (old, new))
        assert np.abs(before - after).mean() <= tolerance, kind


def test_a_dataset_and_its_settings_of_format_2_open(tmp_path):
    stored = FIXTURES.with_name("format-2")
    folder = DatasetFolder(shutil.copytree(stored / "dataset", tmp_path / "d"))
    assert Settings.load(stored / "settings" / "mixed.toml").mix.silted == 23
    assert render(folder, f"--config={stored / 'settings' / 'mixed.toml'}", "--count=1").returncode == 0
    record = FRAME.read(folder.frame("000000"))
    ignored = sum(oyster["area"] for oyster in record["unlabelled"] if oyster["ignored"])
    assert record["preset"] == "closeup" and np.count_nonzero(read_picture(folder.ignore("000000"))) == ignored > 0


def test_the_papers_settings_stay_the_papers(scene):
    saved, paper = FIXTURES / "settings" / "paper.toml", load_preset("paper")
    values = dotted(tomllib.loads(saved.read_text(encoding="utf-8")))
    scene[STORE] = values
    assert load_settings(saved, Settings()).shell == scene_settings(scene).shell == paper.shell
    store(scene, {"batch.seed": 3})
    assert scene[STORE]["format"] == BLEND.version
    assert (scene_settings(scene).seabed, scene_settings(scene).camera) == (paper.seabed, paper.camera)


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
    assert oysters and (scatter or [(oyster["id"], oyster["state"], oyster["area"]) for oyster in oysters] == expected)


def test_a_duplicate_in_a_blend_files_reef_is_kept(ops):
    bpy.ops.wm.open_mainfile(filepath=str(FIXTURES / "blend" / "reef.blend"))
    oyster = oysters_in(bpy.context.scene)[0]
    oyster.users_collection[0].objects.link(duplicate := oyster.copy())
    ops.scatter()
    assert own_rendered_objects() == [duplicate, bpy.data.objects["Sandbank"]]


def test_a_blend_files_reef_is_previewed_tuned_and_seen_in_water(ops, shown_pixels):
    bpy.ops.wm.open_mainfile(filepath=str(FIXTURES / "blend" / "reef.blend"))
    scene = bpy.context.scene
    objects = set(scene.objects)
    ops.preview()
    before = shown_pixels("IMAGE")
    scene.oysterforge.water.type, space_of(next(areas("VIEW_3D"))[1]).shading.type = "ocean", "MATERIAL"
    live.settle()
    assert (shown_pixels("IMAGE") != before).any() and haze(scene) and set(scene.objects) == objects
