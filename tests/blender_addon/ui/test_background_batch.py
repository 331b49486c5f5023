import re
import subprocess
import time

import bpy
import numpy as np
import pytest

from oysterforge import blender_addon
from oysterforge.blender_addon.devices import gpus
from oysterforge.blender_addon.materials import empty_node_tree
from oysterforge.blender_addon.pictures import read_picture, write_picture
from oysterforge.blender_addon.storage import STORE, store
from oysterforge.blender_addon.ui import batch_operators
from oysterforge.blender_addon.ui.properties import output_folder
from oysterforge.blender_addon.ui.settings_operators import equal_command
from oysterforge.shared.dataset import DatasetFolder, frame_name
from oysterforge.shared.errors import UserError
from oysterforge.shared.files import files_in
from oysterforge.shared.labels import id_colours
from oysterforge.shared.launch import batch_command


def watch(until=lambda job: False):
    """Stands in for Blender's timer, which needs a window."""
    deadline = time.monotonic() + 120
    while batch_operators.watch() and not until(batch_operators.latest):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return batch_operators.latest


@pytest.fixture
def assert_panel_gives(state, ops, shown_pixels):
    def check(folder, index):
        state.frame = index
        ops.scatter()
        ops.preview()
        instances = read_picture(folder.instances(frame_name(index)))[..., 0]
        assert instances.any()
        assert (shown_pixels("INSTANCES") == id_colours(instances)).all()
        assert np.abs(shown_pixels("IMAGE").astype(int) - read_picture(folder.image(frame_name(index)))).mean() < 1

    return check


def test_a_batch_takes_unsaved_changes_and_leaves_the_file_alone(scene, state, ops, tmp_path, assert_panel_gives):
    path = tmp_path / "my reef.blend"
    bpy.data.scenes.new("Another")
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    saved = path.read_bytes()
    write_picture(tmp_path / "sand/red.png", np.full((8, 8, 3), (200, 30, 30), np.uint8))
    state.seabed.textures, state.output = "//sand", "//frames"
    bpy.ops.mesh.primitive_cube_add(size=0.1, location=(0, 0, 0.05))
    ops.render_batch()
    with pytest.raises(RuntimeError, match="already rendering"):
        ops.render_batch()
    job = watch()
    assert not job.failed, job.outcome
    assert job.progress.done == state.batch.count
    assert path.read_bytes() == saved and bpy.data.filepath == str(path) and state.seabed.textures == "//sand"
    assert_panel_gives(DatasetFolder(tmp_path / "frames"), 1)


def test_a_batch_renders_the_active_view_layer(scene, state, ops, assert_panel_gives):
    bpy.ops.mesh.primitive_cube_add()
    scene.collection.children.link(props := bpy.data.collections.new("Props"))
    props.objects.link(bpy.context.object)
    scene.collection.objects.unlink(bpy.context.object)
    bpy.context.window.view_layer = layer = scene.view_layers.new("Without props")
    layer.layer_collection.children["Props"].exclude = True
    ops.render_batch()
    assert not watch().failed
    assert_panel_gives(DatasetFolder(output_folder(scene)), 0)


def test_cancel_stops_every_worker_and_the_batch_resumes(scene, state, ops):
    state.batch.count, state.batch.workers = 5000, 2
    state.render.samples = 64  # So that the signal comes during a render
    ops.render_batch()
    assert "left" in watch(until=lambda job: job.progress.done >= 2).status
    ops.cancel_batch()
    job, folder = watch(), DatasetFolder(output_folder(scene))
    assert job.outcome.startswith("Cancelled") and not job.failed
    kept = {name: folder.frame(name).stat().st_mtime_ns for name in folder.complete_frames()}
    assert len(kept) == job.progress.done
    state.batch.count, state.batch.workers = int(max(kept)) + 2, 1
    ops.render_batch()
    assert not watch().failed
    assert len(folder.complete_frames()) == state.batch.count
    assert kept == {name: folder.frame(name).stat().st_mtime_ns for name in kept}


def test_a_failure_in_the_background_is_told_with_its_remedy(state, ops):
    state.reef.count, state.reef.density, state.camera.scale = 0, (5000, 5000), (1, 1)
    ops.render_batch()
    job = watch()
    assert job.failed and "Lower reef.density" in job.outcome


def test_a_batch_and_an_export_keep_out_of_a_folder_in_use(scene, state, ops):
    ops.scatter()
    with DatasetFolder(output_folder(scene)).locked():
        with pytest.raises(RuntimeError, match="in use"):
            ops.export()
        ops.render_batch()
        assert "in use" in watch().outcome
    assert not files_in(output_folder(scene))


def test_a_batch_resumes_after_an_export_but_not_after_a_change_of_material(scene, state, ops):
    bpy.ops.mesh.primitive_cube_add(size=0.05)
    bpy.context.object.data.materials.append(paint := bpy.data.materials.new("Paint"))
    emission = empty_node_tree(paint).nodes.new("ShaderNodeEmission")
    paint.node_tree.links.new(emission.outputs[0], paint.node_tree.nodes.new("ShaderNodeOutputMaterial").inputs[0])
    ops.scatter()
    ops.export()
    ops.render_batch()
    assert not watch().failed
    emission.inputs[1].default_value = 2
    ops.render_batch()
    assert re.search(r"own_materials was.*The \+ beside", watch().outcome)


def test_disabling_the_add_on_ends_the_batch(state, ops):
    state.batch.count = 5000
    ops.render_batch()
    process = batch_operators.latest.batch.process
    blender_addon.unregister()
    assert process.poll() is not None
    assert not bpy.app.timers.is_registered(batch_operators.watch)


def test_an_absent_gpu_is_refused_by_name(scene, state, ops):
    def is_absent(kind):
        try:
            return not gpus(kind)
        except UserError:
            return True

    state.batch.device = kind = next(filter(is_absent, ("metal", "hip")))
    ops.scatter()
    for operator in (ops.render_batch, ops.preview, ops.export):
        with pytest.raises(RuntimeError, match=f"no {kind} device"):
            operator()
    assert not output_folder(scene).exists()


@pytest.mark.parametrize("saved", [False, True])
def test_the_copied_command_gives_the_panels_frames(scene, state, tmp_path, assert_panel_gives, saved):
    state.shell.apex, state.water.type, state.batch.seed = 0.33, "bay", 7
    if saved:
        bpy.ops.mesh.primitive_plane_add(size=0.3, location=(1, 2, 3))
        store(scene, {"seabed.surface": bpy.context.object.name})
        with pytest.raises(UserError, match="Save it"):
            equal_command(scene)
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "reef.blend"))
    subprocess.run(equal_command(scene), check=True)
    assert_panel_gives(DatasetFolder(output_folder(scene)), 1)


def test_options_override_the_files_settings_and_a_newer_file_fails(scene, state, tmp_path):
    path, folder = tmp_path / "reef.blend", DatasetFolder(tmp_path / "out")
    command = batch_command(None, [str(folder.root), f"--blend={path}", "--count=1", "--set=reef.count=3"])
    bpy.ops.mesh.primitive_cube_add()
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    assert "The reef is inside Cube" in subprocess.run(command, check=True, capture_output=True, text=True).stderr
    settings = folder.read_record()["settings"]
    assert (settings["reef"]["count"], settings["render"]["width"]) == (3, state.render.width)
    assert len(folder.complete_frames()) == 1
    scene[STORE]["format"] += 1
    bpy.ops.wm.save_mainfile()
    failed = subprocess.run(command, capture_output=True, text=True)
    assert failed.returncode == 1 and "Upgrade oysterforge" in failed.stderr
