"""Exported models, as trimesh reads them."""

import json

import bpy
import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial import ConvexHull, cKDTree

from oysterforge.blender_addon.meshes import write_models
from oysterforge.blender_addon.objects import STATE, mesh_arrays, number_oysters, world_pose
from oysterforge.shared.errors import FolderConflict
from oysterforge.shared.mesh import transformed
from oysterforge.shared.mesh_folder import MeshFolder, MeshOptions
from oysterforge.shared.settings import Settings

Y_UP_TO_Z_UP = trimesh.transformations.rotation_matrix(np.pi / 2, (1, 0, 0))
SMALL = {"shell.points": 16, "shell.spat_share": 0, "shell.shapes": 2, "seabed.ground": "mud"}
REEF = SMALL | {"reef.count": 8, "reef.density": 900, "clutter.presence": 0, "shell.length_mm": (40, 60)}


def parts(path):
    """Each node's mesh by its name, in a world with z up."""
    scene = trimesh.load_scene(path, split_objects=True, group_material=False, process=False)
    up = Y_UP_TO_Z_UP if path.suffix == ".glb" else np.eye(4)
    nodes = {name: scene.graph[name] for name in scene.graph.nodes_geometry}
    return {name: scene.geometry[key].copy().apply_transform(up @ pose) for name, (pose, key) in nodes.items()}


def face_colours(mesh):
    material = mesh.visual.material
    image = (getattr(material, "baseColorTexture", None) or material.image).convert("RGB")
    return trimesh.visual.uv_to_color(mesh.visual.uv[mesh.faces].mean(1), image)[:, :3].astype(float)


def exported(scene, folder, changes, format, reef=False):
    options, folder = MeshOptions(1, reef, format), MeshFolder(folder / "models")
    write_models(folder, scene, Settings.load("reef", changes), options)
    (name,) = options.names
    oysters = json.loads(folder.description(name).read_text())["oysters"]
    return parts(folder.visual(name, format)), parts(folder.collision(name, format)), oysters


@pytest.mark.parametrize("format", ["glb", "obj"])
def test_a_shell_has_its_size_its_photo_and_a_light_hull(scene, tmp_path, format):
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (8, 8), (200, 30, 30)).save(tmp_path / "photos" / "red.png")
    bare = {"shell.barnacles": 0, "shell.turf": 0, "shell.tubeworms": 0, "shell.sponge_share": 0, "shell.algae": 0}
    changes = SMALL | bare | {"shell.textures": str(tmp_path / "photos"), "shell.length_mm": 80, "shell.empty_share": 0}
    visuals, collisions, (oyster,) = exported(scene, tmp_path, changes | {"shell.gaping_share": 1}, format)
    (shell,), (hull,) = visuals.values(), collisions.values()
    assert oyster["state"] == "gaping" and 65 < oyster["size_mm"][0] < 95
    assert 1000 * shell.extents == pytest.approx(oyster["size_mm"], abs=0.2)
    red, green, _ = face_colours(shell).T
    assert 0.3 < shell.area_faces @ (red > 1.5 * green) / shell.area < 0.8, "the outside is red, and the inside is not"
    assert shell.area_faces @ (red == 0) < 0.01 * shell.area
    hull.merge_vertices()
    assert len(hull.faces) < 128 and hull.is_volume and hull.is_convex
    assert 0.85 < hull.volume / ConvexHull(shell.vertices).volume <= 1.001


@pytest.mark.parametrize("format", ["glb", "obj"])
def test_a_reef_lies_as_it_does_in_blender_which_is_left_as_it_was(scene, tmp_path, format):
    visuals, collisions, oysters = exported(scene, tmp_path, REEF, format, reef=True)
    originals, depsgraph = number_oysters(scene), bpy.context.evaluated_depsgraph_get()
    assert [(o["id"], o["state"]) for o in oysters] == [(i, originals[i][STATE]) for i in range(1, 9)]
    for oyster in oysters:
        obj = originals[oyster["id"]]
        vertices = transformed(mesh_arrays(obj, depsgraph)[0], world_pose(obj))
        for part in (visuals[oyster["name"]], collisions[f"{oyster['name']}_collision"]):
            assert cKDTree(vertices).query(part.vertices)[0].max() < 1e-5
        assert collisions[f"{oyster['name']}_collision"].volume > 0
    (seabed,) = (mesh for name, mesh in visuals.items() if name.startswith("seabed"))
    assert 0.2 < seabed.extents[0] < 0.6 and np.median(seabed.face_normals[:, 2]) > 0.7
    assert face_colours(seabed).min() > 0 and face_colours(seabed).std() > 2
    assert sum(len(m.faces) for m in collisions.values()) < sum(len(m.faces) for m in visuals.values()) / 4
    assert list(bpy.data.scenes) == [scene] and set(bpy.data.objects) == set(scene.objects)
    with pytest.raises(FolderConflict, match="reef was True"):
        exported(scene, tmp_path, REEF, format)
