import bpy
import numpy as np
import pytest

from oysterforge.blender_addon.objects import oysters_in
from oysterforge.blender_addon.pictures import write_picture
from oysterforge.blender_addon.storage import scene_settings
from oysterforge.blender_addon.ui import specimens
from oysterforge.shared.settings import Shell


def vertices(obj):
    return [tuple(vertex.co) for vertex in obj.data.vertices]


@pytest.fixture
def oyster(state, ops):
    ops.add_oyster()
    return bpy.context.object


def test_an_added_oyster_is_labelled_and_outlives_a_scatter(scene, state, ops):
    scene.cursor.location = (0.1, 0.2, 0.3)
    ops.add_oyster()
    oyster = bpy.context.object
    ops.scatter()
    assert oyster in oysters_in(scene)
    assert oyster.location == scene.cursor.location


@pytest.mark.parametrize(
    ("name", "value"), [("mu1", 201), ("sigma1", 301), ("mu2", 201), ("sigma2", 201), ("layers", (41, 41))]
)
def test_a_slider_reshapes_the_oyster_and_back(state, oyster, name, value):
    before = vertices(oyster)
    setattr(state.shell, name, value)
    assert vertices(oyster) != before
    setattr(state.shell, name, getattr(Shell(), name))
    assert vertices(oyster) == before


def test_an_edited_mesh_is_left_alone(state, ops, oyster):
    oyster.data.vertices[0].co.z += 0.01
    edited = vertices(oyster)
    state.shell.mu1 += 50
    with pytest.raises(RuntimeError, match="Add > Mesh > Oyster"):
        ops.new_seed()
    assert vertices(oyster) == edited


def test_a_new_seed_draws_another_oyster_and_leaks_no_material(ops, oyster):
    before = vertices(oyster)
    ops.new_seed()
    assert vertices(oyster) != before
    assert len(bpy.data.materials) == 1


def test_a_texture_folder_dresses_the_oyster_unless_the_material_is_the_users(state, ops, oyster, tmp_path):
    write_picture(tmp_path / "photos/close-up.png", np.full((8, 8, 3), 200, np.uint8))
    state.shell.textures = str(tmp_path / "photos")
    nodes = oyster.active_material.node_tree.nodes
    assert any("close-up" in node.image.name for node in nodes if node.type == "TEX_IMAGE")
    oyster.active_material = own = bpy.data.materials.new("Mine")
    ops.new_seed()
    assert oyster.active_material == own


def test_moving_an_outline_point_changes_that_point_and_the_shell(scene, ops, oyster):
    outline, before = list(scene_settings(scene).shell.outline), vertices(oyster)
    ops.move_outline_point(index=3, position=(0.5, 0.8))
    outline[3] = (0.5, 0.8)
    assert list(scene_settings(scene).shell.outline) == outline
    assert vertices(oyster) != before


def test_variations_differ_along_each_row_and_stay_out_of_renders(scene, state, ops):
    ops.variations()
    ops.variations()
    assert len(bpy.data.meshes) == len(bpy.data.curves) == 25
    assert all(obj.hide_render for obj in scene.objects)
    for symbol, values in specimens.VARIATIONS.values():
        row = [obj for obj in scene.objects if obj.type == "MESH" and obj.name.startswith(symbol)]
        assert len({tuple(vertices(obj)) for obj in row}) == len(values)
        assert len({obj.location.y for obj in row}) == 1


def test_removing_the_variations_keeps_what_the_user_put_among_them(scene, state, ops):
    ops.variations()
    specimens.variation_collections(scene)[0].objects.link(bpy.data.objects.new("Mine", None))
    ops.remove_variations()
    assert scene.objects.keys() == ["Mine"]
    assert not bpy.data.meshes and not bpy.data.curves


def test_removing_the_variations_keeps_a_duplicate(scene, state, ops):
    ops.variations()
    (grid,) = specimens.variation_collections(scene)
    grid.objects.link(duplicate := grid.objects[0].copy())
    ops.remove_variations()
    assert list(scene.objects) == [duplicate]
