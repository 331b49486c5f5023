"""What a new reef keeps, and which changes to the user's objects a dataset notices."""

import shutil
from itertools import pairwise

import bpy
import numpy as np
import pytest

from oysterforge.blender_addon import obstacles, own_parts
from oysterforge.blender_addon.claims import claimed_dataset
from oysterforge.blender_addon.export import render_frames
from oysterforge.blender_addon.fingerprints import materials_digest
from oysterforge.blender_addon.materials import empty_node_tree
from oysterforge.blender_addon.objects import own_rendered_objects, oysters_in
from oysterforge.blender_addon.own_parts import gather
from oysterforge.blender_addon.pictures import write_picture
from oysterforge.blender_addon.scene import build_frame, reef_collection
from oysterforge.shared.dataset import DatasetFolder
from oysterforge.shared.errors import UserError
from oysterforge.shared.files import read_json, write_json
from oysterforge.shared.settings_files import load_preset

FEW = load_preset("paper").changed({"reef.count": 4, "render.width": 16, "render.height": 16, "render.denoise": False})


def duplicated(collection, oyster):
    collection.objects.link(copy := oyster.copy())
    return copy


def duplicated_and_deleted(collection, oyster):
    copy = duplicated(collection, oyster)
    bpy.data.objects.remove(oyster)
    return copy


def renamed(_, oyster):
    oyster.name = "Favourite"
    return oyster


def moved_out(collection, oyster):
    bpy.context.scene.collection.objects.link(oyster)
    collection.objects.unlink(oyster)
    return oyster


@pytest.mark.parametrize("keep", [duplicated, duplicated_and_deleted, renamed, moved_out])
def test_an_oyster_that_the_user_made_their_own_outlives_the_reef(scene, keep):
    build_frame(scene, FEW, 0)
    assert not own_rendered_objects() and not obstacles.batch_warnings(scene, FEW)
    kept = keep(reef_collection(scene), oysters_in(scene)[0])
    for index in (1, 2):
        build_frame(scene, FEW, index)
    assert len(oysters_in(scene)) == 5 and own_rendered_objects() == [kept]
    assert kept.data.vertices and kept.active_material and kept.name in obstacles.batch_warnings(scene, FEW)[0]


def test_a_full_copy_of_the_scene_has_a_reef_to_replace(scene):
    build_frame(scene, FEW, 0)
    duplicated(reef_collection(scene), oysters_in(scene)[0])
    bpy.ops.scene.new(type="FULL_COPY")
    copy = bpy.context.scene
    for index in (1, 2):
        build_frame(copy, FEW, index)
    assert copy != scene and len(copy.objects) == len(scene.objects) and len(oysters_in(copy)) == 5


def test_a_hidden_oyster_is_no_part_of_a_transects_truth(scene, tmp_path):
    settings, folder = FEW.changed({"transect.enabled": True}), DatasetFolder(tmp_path)
    build_frame(scene, FEW, 0)
    renamed(None, oysters_in(scene)[0]).hide_render = True
    list(render_frames(folder, scene, settings, gather(scene, settings), [0]))
    assert read_json(folder.transect)["count"] == 4


def test_a_batch_reads_the_users_surface_once(scene, tmp_path, monkeypatch):
    bpy.ops.mesh.primitive_plane_add(size=0.3)
    settings = FEW.changed({"seabed.surface": bpy.context.object.name})
    supplies = gather(scene, settings)
    monkeypatch.delattr(own_parts, "MeshSurface")
    assert list(render_frames(DatasetFolder(tmp_path), scene, settings, supplies, [0, 1])) == [0, 1]


def test_texture_photos_may_move_but_not_change(scene, tmp_path):
    def claim(photos):
        settings = FEW.changed({"shell.textures": str(tmp_path / photos)})
        with claimed_dataset(DatasetFolder(tmp_path / "out"), settings, gather(scene, settings)):
            pass

    write_picture(tmp_path / "here/a.png", np.zeros((4, 4, 3), np.uint8))
    claim("here")
    (tmp_path / "here").rename(tmp_path / "there")
    claim("there")
    write_picture(tmp_path / "there/a.png", np.ones((4, 4, 3), np.uint8))
    with pytest.raises(UserError, match="textures was"):
        claim("there")


@pytest.fixture
def things(scene, tmp_path):
    """A painted rock, whose colour comes from a photo through a group, and a lamp, a sign and an instance."""
    write_picture(tmp_path / "a/rock.png", np.zeros((4, 4, 3), np.uint8))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a/reef.blend"))
    bpy.ops.mesh.primitive_cube_add()
    rock = bpy.context.object
    rock.data.materials.append(material := bpy.data.materials.new("Rock"))
    group = bpy.data.node_groups.new("Weathering", "ShaderNodeTree")
    group.interface.new_socket("Colour", in_out="OUTPUT", socket_type="NodeSocketColor")
    inner = [group.nodes.new(kind) for kind in ("ShaderNodeTexImage", "ShaderNodeValToRGB", "NodeGroupOutput")]
    inner[0].image = bpy.data.images.load("//rock.png")
    tree = empty_node_tree(material)
    outer = [tree.nodes.new(f"ShaderNode{kind}") for kind in ("Group", "RGBCurve", "BsdfPrincipled", "OutputMaterial")]
    outer[0].node_tree = group
    for links, nodes in ((group.links, inner), (tree.links, outer)):
        for before, after in pairwise(nodes):
            links.new(before.outputs[0], after.inputs[after.type == "CURVE_RGB"])
    bpy.ops.object.light_add(type="SPOT")
    lamp = bpy.context.object
    bpy.ops.object.text_add()
    sign = bpy.context.object
    (props := bpy.data.collections.new("Props")).objects.link(can := bpy.data.objects.new("Can", rock.data.copy()))
    bpy.ops.object.collection_instance_add(collection=props.name)
    photo, ramp, _ = inner
    _, curve, shader, _ = outer
    return locals()


def looks():
    bpy.context.view_layer.update()
    return materials_digest(gather(bpy.context.scene, FEW).own)


EDITS = {
    "a socket": lambda shader, **_: setattr(shader.inputs[2], "default_value", 0.9),
    "a link": lambda tree, **_: tree.links.remove(tree.links[0]),
    "a muted node": lambda curve, **_: setattr(curve, "mute", True),
    "a curve": lambda curve, **_: curve.mapping.curves[3].points.new(0.5, 0.7),
    "a ramp in a group": lambda ramp, **_: setattr(ramp.color_ramp.elements[0], "position", 0.3),
    "a node's option": lambda photo, **_: setattr(photo, "extension", "CLIP"),
    "the photo": lambda tmp_path, **_: write_picture(tmp_path / "a/rock.png", np.ones((4, 4, 3), np.uint8)),
    "a UV": lambda rock, **_: setattr(rock.data.uv_layers[0].uv[0], "vector", (0.9, 0.9)),
    "smooth shading": lambda rock, **_: (rock.data.shade_smooth(), rock.data.update()),
    "the object's colour": lambda rock, **_: setattr(rock, "color", (1, 0, 0, 1)),
    "the lamp's cone": lambda lamp, **_: setattr(lamp.data, "spot_size", 2),
    "the sign's text": lambda sign, **_: setattr(sign.data, "body", "Reef 7"),
    "what is instanced": lambda can, **_: setattr(can, "location", (1, 0, 0)),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_that_shows_in_a_render_is_noticed(things, edit):
    before = looks()
    EDITS[edit](**things)
    assert looks() != before


def test_tidying_nodes_rendering_and_moving_the_project_are_no_edits(things, tmp_path):
    before = looks()
    things["shader"].location, things["shader"].name, things["shader"].select = (9, 9), "Surface", False
    things["tree"].nodes.new("ShaderNodeTexNoise")
    things["rock"].data.vertices[0].select = False
    list(render_frames(DatasetFolder(tmp_path / "out"), things["scene"], FEW, gather(things["scene"], FEW), [0]))
    bpy.ops.wm.save_mainfile()
    bpy.ops.wm.open_mainfile(filepath=str(shutil.move(tmp_path / "a", tmp_path / "b") / "reef.blend"))
    assert looks() == before


def test_renders_are_not_mixed_into_their_translation(scene, tmp_path):
    folder, supplies = DatasetFolder(tmp_path), gather(scene, FEW)
    with claimed_dataset(folder, FEW, supplies):
        write_json(folder.record, folder.read_record() | {"translators": ["0123"]})
    with pytest.raises(UserError, match="translated frames"), claimed_dataset(folder, FEW, supplies):
        pass
