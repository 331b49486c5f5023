import re
from pathlib import Path

import bpy
import numpy as np
import pytest

from oysterforge.blender_addon import frame, obstacles
from oysterforge.blender_addon.objects import OYSTER_ID, STATE, oysters_in
from oysterforge.blender_addon.pictures import read_picture
from oysterforge.blender_addon.ui import overlays
from oysterforge.blender_addon.ui.freshness import is_stale
from oysterforge.blender_addon.ui.properties import output_folder
from oysterforge.shared.dataset import DatasetFolder
from oysterforge.shared.files import read_json
from oysterforge.shared.labels import id_colours, overlay


@pytest.fixture
def export(scene, state, ops):
    """Exports the scene, and gives the frame's instance map."""

    def instances():
        ops.export()
        folder = DatasetFolder(output_folder(scene))
        return read_picture(folder.instances(folder.complete_frames()[-1]))[..., 0]

    return instances


def poses(scene):
    bpy.context.view_layer.update()
    return {obj.name: np.array(obj.matrix_world).tolist() for obj in oysters_in(scene)}


def render_settings(scene):
    owners = scene, scene.render, scene.render.image_settings, scene.cycles, bpy.context.view_layer
    plain = ("BOOLEAN", "INT", "FLOAT", "ENUM", "STRING")
    values = [
        (entry.identifier, getattr(owner, entry.identifier))
        for owner in owners
        for entry in owner.bl_rna.properties
        if entry.type in plain
        and not getattr(entry, "is_array", False)
        and not entry.is_readonly
        and entry.identifier != "use_nodes"
    ]
    return values, scene.world, [obj.pass_index for obj in scene.objects]


def test_scatter_steps_through_frames_and_knows_when_it_is_stale(scene, state, ops):
    ops.scatter()
    first = poses(scene)
    assert len(first) == state.reef.count
    ops.scatter(step=1)
    assert state.frame == 1 and poses(scene) != first
    ops.scatter(step=-1)
    assert poses(scene) == first
    state.batch.count += 1
    assert not is_stale(scene)
    state.reef.count += 1
    assert is_stale(scene)


def test_preview_shows_pixel_for_pixel_what_export_writes(scene, state, ops, shown_pixels):
    ops.scatter()
    ops.preview()
    shown = {layer: shown_pixels(layer) for layer in ("IMAGE", "MASK", "INSTANCES", "OVERLAY", "ALL")}
    ops.export()
    folder = DatasetFolder(output_folder(scene))
    (name,) = folder.complete_frames()
    image, instances = read_picture(folder.image(name)), read_picture(folder.instances(name))[..., 0]
    assert instances.any()
    assert (shown["IMAGE"] == image).all()
    assert (shown["MASK"] == read_picture(folder.mask(name))).all()
    assert (shown["INSTANCES"] == id_colours(instances)).all()
    assert (shown["OVERLAY"] == overlay(image, instances)).all()
    assert shown["ALL"].size >= 4 * image.size
    assert not any(image.is_dirty for image in bpy.data.images)


def test_oysters_deleted_duplicated_and_moved_by_hand_are_labelled_rightly(scene, ops, export):
    ops.scatter()
    before = export()
    largest = np.bincount(before.ravel())[1:].argmax() + 1
    original = next(obj for obj in oysters_in(scene) if obj[OYSTER_ID] == largest)
    copy = original.copy()
    scene.collection.objects.link(copy)
    copy.location = scene.camera.location / 2
    both = export()
    assert set(np.unique(both)) - set(np.unique(before)) == {len(oysters_in(scene))}
    bpy.data.batch_remove([copy, original])
    assert largest not in export()


def test_own_objects_hide_oysters(scene, state, ops, shown_pixels):
    ops.scatter()
    ops.preview()
    assert shown_pixels("MASK").any()
    bpy.ops.mesh.primitive_plane_add(location=scene.camera.location * 0.8)
    ops.preview()
    assert not shown_pixels("MASK").any()


def test_scatter_takes_the_users_surface_shells_and_clutter(scene, state, ops, export):
    bpy.ops.mesh.primitive_plane_add(size=0.3, location=(3, 4, 5))
    state.seabed.surface = bpy.context.object.name
    for group, name in ((state.reef, "Scans"), (state.clutter, "Litter")):
        bpy.ops.mesh.primitive_ico_sphere_add(radius=0.02, location=(9, 9, 9))
        bpy.data.collections.new(name).objects.link(bpy.context.object)
        group.collection = name
    state.clutter.collection_density = (40, 40)
    own = set(scene.objects)
    ops.scatter()
    scan, litter = (bpy.data.collections[name].objects[0].data for name in ("Scans", "Litter"))
    assert {obj.data for obj in oysters_in(scene)} == {scan}
    assert all(abs(obj.location.z - 5) < 0.5 for obj in oysters_in(scene))
    assert litter.users > 1 and export().any()
    ops.remove_reef()
    assert set(scene.objects) == own


@pytest.mark.parametrize("fails", [False, True])
def test_render_settings_come_back_after_a_preview(scene, state, ops, monkeypatch, fails):
    ops.scatter()
    scene.render.resolution_x, scene.cycles.samples, scene.objects[0].pass_index = 777, 55, 9
    before = render_settings(scene)
    if fails:
        monkeypatch.setattr(frame, "through_jpeg", lambda *_: open("/"))  # noqa: PTH123, SIM115
        state.camera.quality = (50, 50)
        with pytest.raises(RuntimeError, match="free space"):
            ops.preview()
    else:
        ops.preview()
    assert render_settings(scene) == before


def test_errors_name_the_remedy_and_keep_the_reef(scene, state, ops, tmp_path):
    with pytest.raises(RuntimeError, match="Press Scatter"):
        ops.preview()
    ops.scatter()
    before = poses(scene)
    state.seabed.textures = str(tmp_path / "absent")
    with pytest.raises(RuntimeError, match="absent does not exist"):
        ops.scatter(step=1)
    assert poses(scene) == before and state.frame == 0


def test_export_refuses_other_settings_and_a_new_folder_takes_them(scene, state, ops):
    ops.scatter()
    ops.export()
    first = DatasetFolder(output_folder(scene))
    state.render.width += 8
    with pytest.raises(RuntimeError, match=r"new folder\.\nThe \+ beside"):
        ops.export()
    ops.new_folder()
    ops.export()
    second = DatasetFolder(output_folder(scene))
    assert second.root.name == f"{first.root.name}-2"
    assert read_json(second.frame("scene-0001"))["camera"]["width"] == state.render.width
    assert first.complete_frames() == ["scene-0001"]


def test_a_new_files_cube_is_hidden_only_on_request(ops):
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    scene = bpy.context.scene
    own = list(scene.objects)
    ops.scatter()
    assert "Cube" in obstacles.warning(scene)
    assert not any(obj.hide_render or obj.hide_get() for obj in own)
    ops.scatter(hide_obstacles=True)
    assert {obj.name for obj in own if obj.hide_render and obj.hide_get()} == {"Cube", "Light"}
    assert not obstacles.warning(scene)


def test_a_cube_is_an_obstacle_as_long_as_renders_show_it(scene, ops):
    bpy.ops.mesh.primitive_cube_add()
    cube = bpy.context.object
    cube.hide_set(True)
    assert obstacles.enclosing_meshes(scene) == [cube]
    cube.hide_viewport = True
    bpy.context.view_layer.update()
    assert obstacles.enclosing_meshes(scene) == [cube]
    scene.collection.objects.unlink(cube)
    scene.collection.children.link(outer := bpy.data.collections.new("Outer"))
    outer.children.link(inner := bpy.data.collections.new("Inner"))
    inner.objects.link(cube)
    outer.hide_render = True
    assert not obstacles.enclosing_meshes(scene)


def test_a_light_that_the_user_chose_to_keep_is_not_offered_again(scene, state, ops):
    bpy.ops.object.light_add()
    light = bpy.context.object
    assert obstacles.obstacles(scene) == [light]
    ops.scatter(asked=True)
    ops.scatter(hide_obstacles=True)
    assert not light.hide_render


def test_an_open_tank_is_no_obstacle(scene, ops):
    bpy.ops.mesh.primitive_cylinder_add(end_fill_type="NOTHING")
    assert not obstacles.obstacles(scene)


def test_viewport_colours_match_the_labels_and_change_no_render(scene, state, ops, shown_pixels):
    ops.scatter()
    ops.preview()
    plain = shown_pixels("IMAGE")
    assert not overlays.oyster_colours(scene)
    state.colouring = "INSTANCE"
    ops.preview()
    assert (shown_pixels("IMAGE") == plain).all()
    colours = overlays.oyster_colours(scene)
    assert len(colours) == state.reef.count
    for obj, colour in colours.items():
        assert np.multiply(colour, 255) == pytest.approx(id_colours(np.array(obj[OYSTER_ID])))
    state.colouring, state.labels.empty = "CLASS", False
    oysters_in(scene)[0][STATE] = "empty"
    labelled = [obj for obj in oysters_in(scene) if obj[STATE] != "empty"]
    assert overlays.oyster_colours(scene) == {obj: overlays.CLASS_COLOURS[obj[STATE]] for obj in labelled}


def test_undo_takes_back_a_scatter_and_a_preset(state, ops):
    ops.scatter()
    before, count = poses(bpy.context.scene), state.reef.count
    bpy.ops.ed.undo_push()
    ops.load_preset("EXEC_DEFAULT", True, preset="paper")
    ops.scatter("EXEC_DEFAULT", True)
    assert poses(bpy.context.scene) != before
    bpy.ops.ed.undo()
    assert poses(bpy.context.scene) == before
    bpy.ops.ed.undo()
    assert bpy.context.scene.oysterforge.reef.count == count


def test_the_guides_script_runs_and_its_table_names_every_operator(ops, tmp_path, monkeypatch):
    guide = (Path(__file__).parents[3] / "docs" / "blender.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"(?s)```python\n(.*?)```", guide)[1])
    assert DatasetFolder(tmp_path / "frames").complete_frames() == ["scene-0001", "scene-0002"]
    public = [name for name in dir(ops) if "INTERNAL" not in getattr(ops, name).bl_options]
    assert [name for name in public if f"`{name}`" not in guide] == ["move_outline_point"]


def test_a_saved_file_reopens_whole(state, ops, shown_pixels, tmp_path):
    state.colouring = "CLASS"
    ops.scatter(step=2)
    ops.preview()
    before = shown_pixels("ALL")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "reef.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "reef.blend"))
    ops.preview()
    assert (shown_pixels("ALL") == before).all()
    assert bpy.context.scene.oysterforge.colouring == "CLASS"
    assert not is_stale(bpy.context.scene)
