"""Shells and reefs as GLB or OBJ models, in metres."""

import re
import shutil
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import bmesh
import bpy
import numpy as np
from bpy.types import Mesh, Object, Scene
from mathutils import Matrix

from ..shared.errors import UserError
from ..shared.files import replacing
from ..shared.formats import MESH_MODEL
from ..shared.mesh import transformed
from ..shared.mesh_folder import MeshFolder, MeshOptions
from ..shared.progress import Progress
from ..shared.settings import Settings
from .baking import Workspace, bake
from .claims import claimed_meshes
from .collision import collision_mesh
from .narrowing import current_context, mesh_of
from .objects import STATE, mesh_arrays, number_oysters, oysters_in, rendered_objects, world_pose
from .own_parts import gather
from .ownership import GENERATED, users_own
from .scene import build_frame
from .shots import describe_oyster

_GROUND_MARGIN = 0.1  # Metres beyond the outermost oyster
# Silt depends on how a shell lies, so a single one has none.
_ONE_SHELL = {"reef.count": 1, "reef.silt": 0, "clutter.presence": 0, "transect.enabled": False}


def write_models(folder: MeshFolder, scene: Scene, settings: Settings, options: MeshOptions) -> None:
    """Start, resume or extend a folder. Reef i is that of frame i, and model i never depends on the count."""
    if not options.reef or settings.reef.bare_share < 1:
        settings = settings.changed({"reef.bare_share": 0} | ({} if options.reef else _ONE_SHELL))
    supplies = gather(scene, settings)
    with claimed_meshes(folder, settings, supplies, options):
        pending = {i: name for i, name in enumerate(options.names) if not folder.description(name).exists()}
        progress = Progress(options.count, options.count - len(pending), "Baking", "models")
        for done, (index, name) in enumerate(pending.items(), progress.done + 1):
            build_frame(scene, settings, index, supplies)
            generated = set(oysters_in(scene)) - set(users_own(scene.objects))
            if not options.reef and not generated:
                raise UserError("These settings grow no oyster. Choose another preset.")
            objects = reef_objects() if options.reef else [min(generated, key=lambda obj: obj.name)]
            write_model(folder, name, scene, objects, options.format, in_place=options.reef)
            progress.show(done)


def reef_objects() -> list[Object]:
    return sorted((obj for obj in rendered_objects() if obj.type == "MESH"), key=lambda obj: obj.name)


def write_model(
    folder: MeshFolder,
    name: str,
    scene: Scene,
    objects: list[Object],
    format: str,
    in_place: bool,
    on_progress: Callable[[float], None] = lambda share: None,
) -> None:
    """`in_place` keeps the objects' poses. Otherwise an object lies along its own axes, at the origin."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    ids = {obj: oyster_id for oyster_id, obj in number_oysters(scene).items()}
    oysters = {obj: describe_oyster(obj, mesh_arrays(obj, depsgraph)[0]) for obj in objects if obj in ids}
    names = {
        obj: f"oyster_{ids[obj]:04d}" if obj in ids else f"{_file_safe(obj.name)}_{number}"
        for number, obj in enumerate(objects)
    }
    visuals, collisions, described = [], [], []
    with closing(Workspace()) as workspace, tempfile.TemporaryDirectory(prefix="oysterforge-") as temporary:
        scratch, bounds, groups = Path(temporary), _ground_bounds(list(oysters)), _look_alikes(objects)
        copies = [bpy.data.meshes.new_from_object(group[0].evaluated_get(depsgraph)) for group in groups]
        for number, (group, mesh) in enumerate(zip(groups, [*map(workspace.temporary, copies)], strict=True)):
            on_progress(number / len(groups))
            first = group[0]
            if in_place and GENERATED in first and first not in ids and len(group) == 1:
                _cut_to(mesh, first.matrix_world, bounds)
            if not mesh.polygons:
                continue
            rigid = Matrix.LocRotScale(*first.matrix_world.decompose()[:2], None)
            scale = rigid.inverted() @ first.matrix_world
            bake(workspace, first, mesh, scratch / names[first], least_side=256 if in_place else 512)
            mesh.transform(scale)
            if scale.is_negative:
                mesh.flip_normals()
            mesh.name, shape = names[first], collision_mesh(workspace, mesh, first in ids)
            for obj in group:
                pose = obj.matrix_world @ scale.inverted_safe() if in_place else Matrix.Identity(4)
                visuals.append(visual := _placed(workspace, names[obj], mesh, pose))
                if shape:
                    collisions.append(_placed(workspace, f"{names[obj]}_collision", shape, pose))
                if obj in ids:
                    facts = {"id": ids[obj], "state": oysters[obj]["state"], "size_mm": oysters[obj]["size_mm"]}
                    for key, value in facts.items():
                        visual[key] = value  # They become the glTF node's extras
                    described.append({"name": visual.name, **facts, "pose": np.array(pose, float).round(6).tolist()})
        if not collisions:
            raise UserError("There is no solid mesh to export. Scatter a reef, or add an oyster.")
        _export(workspace, visuals, scratch / folder.visual(name, format).name, textured=True)
        _export(workspace, collisions, scratch / folder.collision(name, format).name, textured=False)
        for path in scratch.glob("*.glb" if format == "glb" else "*"):
            with replacing(folder.root / name / path.name) as partial:
                shutil.copyfile(path, partial)
    described.sort(key=lambda oyster: oyster["id"])
    MESH_MODEL.write(folder.description(name), {"up": "y" if format == "glb" else "z", "oysters": described})


def _look_alikes(objects: list[Object]) -> list[list[Object]]:
    """Generated copies of one mesh that have the same side up, and so the same silt, share a bake."""
    groups: dict[object, list[Object]] = {}
    for obj in objects:
        key = obj
        if GENERATED in obj and not obj.modifiers:
            upward = round(obj.matrix_world.col[2].xyz.normalized().z)
            materials = (slot.material for slot in obj.material_slots)
            key = obj.data, upward, obj.matrix_world.is_negative, STATE in obj, *materials
        groups.setdefault(key, []).append(obj)
    return list(groups.values())


def _placed(workspace: Workspace, name: str, mesh: Mesh, pose: Matrix) -> Object:
    obj = workspace.temporary(bpy.data.objects.new(name, mesh))
    obj.matrix_world = pose
    return obj


def _file_safe(name: str) -> str:
    """OBJ ends a name at a space, and not every reader takes letters outside ASCII."""
    return re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:40] or "part"


def _ground_bounds(oysters: list[Object]) -> np.ndarray:
    """(2, 2) lowest and highest x and y."""
    corners = [transformed(np.array(obj.bound_box), world_pose(obj))[:, :2] for obj in oysters]
    points = np.concatenate(corners or [np.array([(-0.5, -0.5), (0.5, 0.5)])])
    return np.array([points.min(0) - _GROUND_MARGIN, points.max(0) + _GROUND_MARGIN])


def _cut_to(mesh: Mesh, pose: Matrix, bounds: np.ndarray) -> None:
    """The generated seabed reaches to the horizon."""
    solid = bmesh.new()
    solid.from_mesh(mesh)
    solid.transform(pose)
    for corner, outward in zip(bounds.tolist(), (-1, 1), strict=True):
        for normal in ((outward, 0, 0), (0, outward, 0)):
            everything = [*solid.verts, *solid.edges, *solid.faces]
            bmesh.ops.bisect_plane(solid, geom=everything, plane_co=(*corner, 0), plane_no=normal, clear_outer=True)
    bmesh.ops.triangulate(solid, faces=list(solid.faces))
    solid.transform(pose.inverted_safe())
    solid.to_mesh(mesh)
    solid.free()


def _export(workspace: Workspace, objects: list[Object], path: Path, textured: bool) -> None:
    """glTF prescribes y up. OBJ prescribes nothing, and simulators take it with z up."""
    if path.suffix == ".glb" and "io_scene_gltf2" not in current_context().preferences.addons:
        raise UserError("Blender's glTF exporter is turned off. Enable 'glTF 2.0 format' under Preferences > Add-ons.")
    try:
        with workspace.showing(objects):
            if path.suffix == ".glb":
                bpy.ops.export_scene.gltf(
                    filepath=str(path),
                    use_active_scene=True,
                    export_extras=True,
                    export_normals=textured,
                    export_animations=False,
                )
            else:
                bpy.ops.wm.obj_export(
                    filepath=str(path),
                    forward_axis="Y",
                    up_axis="Z",
                    export_materials=textured,
                    export_normals=textured,
                    export_triangulated_mesh=True,
                    path_mode="STRIP",
                )
    except RuntimeError as error:
        raise OSError(f"Cannot write {path} ({str(error).strip().splitlines()[-1]})") from None
    if path.suffix == ".obj":  # Blender reports success on a full disk
        text, triangles = path.read_bytes(), sum(len(mesh_of(obj).loop_triangles) for obj in objects)
        if text.count(b"\nf ") < triangles or not text.endswith(b"\n"):
            raise OSError(f"Cannot write {path}")
