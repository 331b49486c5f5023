"""Single oysters that follow the Shell settings as they change, and the grid of variations."""

import zlib
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import bpy
import numpy as np
from bpy.types import Collection, Material, Object, Scene

from ...shared.errors import UserError
from ...shared.oyster import Oyster, grow_oysters
from ...shared.settings import Settings, Shell
from ...shared.textures import texture_photos
from ..materials import Finish, shell_material, shell_texture_kind, texture, texture_sources
from ..narrowing import Context, as_type, mesh_of, present
from ..objects import STATE, fill_mesh, new_mesh_object, new_object
from ..ownership import GENERATED, marked, replaceable
from ..storage import scene_settings

SEED = "oyster_seed"
_MESH_DIGEST = "oysterforge_as_grown"  # A digest of the vertices, which tells when the user has edited them
_VARIATION = "oysterforge_variation"
GRID_CENTRE = (-2.5, -0.5, 0.0)  # Clear of the reef, and of a new file's cube
# The paper's Table II and Figure 7.
VARIATIONS: dict[str, tuple[str, tuple[float | tuple[int, int], ...]]] = {
    "mu1": ("μ1", (50, 100, 150, 200, 250)),
    "mu2": ("μ2", (50, 100, 150, 200, 250)),
    "sigma1": ("σ1", (50, 100, 150, 200, 250)),
    "sigma2": ("σ2", (15, 30, 60, 120, 240)),
    "layers": ("α", ((5, 10), (10, 15), (15, 20), (20, 25), (25, 30))),
}


@lru_cache(maxsize=32)
def grow_specimen(shell: Shell, seed: int) -> Oyster:
    """A whole, grown oyster: spat and fragments would not show what the settings do."""
    return grow_oysters(replace(shell, spat_share=0, broken_share=0), 1, np.random.default_rng(seed))[0]


def specimens(scene: Scene) -> list[Object]:
    """The oysters from Add > Mesh, less those whose mesh the user has edited."""
    return [obj for obj in scene.objects if SEED in obj and _is_unedited(obj)]


def shown_specimen(context: Context) -> Object | None:
    """The one whose splines are drawn: the active one, or else the last."""
    visible = [obj for obj in specimens(context.scene) if obj.visible_get()]
    active = context.view_layer.objects.active
    return active if active in visible else visible[-1] if visible else None


def add_specimen(context: Context, settings: Settings, seed: int) -> Object:
    material, oyster = _material(settings, seed), grow_specimen(settings.shell, seed)
    obj = new_mesh_object("Oyster", oyster.mesh, material, context.collection)
    obj.location = context.scene.cursor.location
    obj[SEED] = seed
    _record_mesh(obj, oyster)
    return obj


def reseed(obj: Object, settings: Settings, seed: int) -> None:
    _retexture(obj, settings, seed)
    obj[SEED] = seed
    _reshape(obj, settings.shell)


def follow_settings(scene: Scene, textures: bool) -> None:
    with suppress(UserError):  # A slider has no way to report. The next button does, with the remedy.
        settings, following = scene_settings(scene), specimens(scene)
        for obj in following:
            _reshape(obj, settings.shell)
        for obj in following if textures else ():
            _retexture(obj, settings, obj[SEED])


def lay_out_variations(scene: Scene, settings: Settings, seed: int) -> float:
    """One oyster with one setting varied along each row, kept out of renders. Returns the grid's width."""
    material = _material(settings, seed)
    remove_variations(scene)
    collection = marked(bpy.data.collections.new("Oyster variations"), _VARIATION)
    scene.collection.children.link(collection)
    plain = replace(settings.shell, slender_share=0, gaping_share=0, curve=(0, 0))  # They would hide the effects
    cells = {
        (column - 2, 2 - row): (f"{symbol} = {'–'.join(map(str, np.ravel(value)))}", replace(plain, **{name: value}))
        for row, (name, (symbol, values)) in enumerate(VARIATIONS.items())
        for column, value in enumerate(values)
    }
    meshes = {cell: grow_specimen(shell, seed).mesh for cell, (_, shell) in cells.items()}
    points = np.concatenate([mesh.vertices[:, :2] for mesh in meshes.values()])
    letters = float(np.ptp(points[:, 0])) / 5
    pitch = np.ptp(points, axis=0) + letters

    def place(obj: Object, cell: tuple[int, int], rise: float) -> None:
        obj.location = np.add(GRID_CENTRE, (*(pitch * cell + (0, rise)), 0)).tolist()
        marked(obj, _VARIATION).hide_render = True

    for cell, (caption, _) in cells.items():
        place(new_mesh_object(caption, meshes[cell], material, collection), cell, 0)
        text = as_type(bpy.data.curves.new(caption, "FONT"), bpy.types.TextCurve)
        text.body, text.align_x, text.align_y = caption, "CENTER", "TOP"
        sign = new_object(f"{caption} caption", text, collection)
        sign.scale = (letters,) * 3  # Blender fills letters wrongly when the text itself is this small
        place(sign, cell, points[:, 1].min())
    return 5.8 * float(pitch.max())


def variation_collections(scene: Scene) -> list[Collection]:
    return [child for child in scene.collection.children_recursive if _VARIATION in child]


def remove_variations(scene: Scene) -> None:
    """What the user added to the grid's collection, duplicated in it or took out of it stays."""
    for collection in variation_collections(scene):
        ours = replaceable(collection, _VARIATION)
        shapes = {present(obj.data) for obj in ours}
        bpy.data.batch_remove(ours)
        bpy.data.batch_remove([shape for shape in shapes if not shape.users])
        del collection[_VARIATION]
        if not collection.objects and not collection.children:
            bpy.data.collections.remove(collection)


def _reshape(obj: Object, shell: Shell) -> None:
    oyster = grow_specimen(shell, obj[SEED])
    fill_mesh(mesh_of(obj), oyster.mesh)
    _record_mesh(obj, oyster)


def _record_mesh(obj: Object, oyster: Oyster) -> None:
    obj[STATE], mesh_of(obj)[_MESH_DIGEST] = oyster.state, _digest(mesh_of(obj))


def _is_unedited(obj: Object) -> bool:
    mesh = obj.data
    if not isinstance(mesh, bpy.types.Mesh) or mesh.is_editmode or mesh.library or mesh.shape_keys:
        return False
    return GENERATED not in obj and mesh.get(_MESH_DIGEST) == _digest(mesh)


def _digest(data: bpy.types.Mesh) -> str:
    vertices = np.empty(3 * len(data.vertices), np.float32)
    data.vertices.foreach_get("co", vertices)
    return f"{zlib.crc32(vertices.tobytes())} {len(data.polygons)}"


def _material(settings: Settings, seed: int) -> Material:
    kind = shell_texture_kind(settings.shell)
    sources = texture_sources(kind, texture_photos(settings.shell.textures))
    return shell_material(texture(kind, sources[seed % len(sources)]), Finish(settings.render.bump))


def _retexture(obj: Object, settings: Settings, seed: int) -> None:
    old = obj.active_material
    if old and GENERATED in old:  # A material of the user's own stays
        obj.active_material = _material(settings, seed)
        if not old.users:
            bpy.data.materials.remove(old)
