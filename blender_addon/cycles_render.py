"""One Cycles render that gives colour, oyster ids and depth, whatever the scene's own settings are."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import bpy
import numpy as np
from bpy.types import ImageFormatSettings, Object, Scene, World, bpy_struct

from ..shared.errors import UserError
from ..shared.optics import blurred
from ..shared.settings import Settings
from .devices import cycles_preferences, gpus, has_denoiser
from .narrowing import as_type, current_context, present
from .pictures import read_passes

MAX_INDEX = 32_767
SAMPLES_WITHOUT_DENOISER = 4  # Times the setting
# Cycles spreads a pixel's samples over its neighbours' ground. Keeping them inside it and sharing them afterwards
# gives the same softness with about 3 dB less noise.
PIXEL_SOFTNESS = 0.49
FAR = 1000.0  # Metres; where a ray that hits nothing is taken to end


@dataclass(frozen=True)
class Passes:
    colour: np.ndarray  # (H, W, 3) linear
    instances: np.ndarray  # (H, W) the id of the oyster at each pixel's centre, else 0
    depth: np.ndarray  # (H, W) metres along the camera's axis
    normals: np.ndarray | None = None  # (H, W, 3) in the world, of length 1 or 0


class Overrides(ExitStack):
    """Sets Blender properties, and sets them back on leaving the block."""

    def set(self, owner: bpy_struct | None, **values: object) -> None:
        for name, value in values.items():
            if (before := getattr(owner, name)) != value:
                self.callback(setattr, owner, name, before)
                setattr(owner, name, value)


@contextmanager
def labelled_rendering(scene: Scene, settings: Settings, worker: int = 0, workers: int = 1) -> Iterator[None]:
    """The scene set up for `render_passes`, as one of several workers. Its own settings come back afterwards."""
    render, layer = settings.render, current_context().view_layer
    denoise = render.denoise and has_denoiser()
    with Overrides() as overrides:
        _choose_device(overrides, scene, settings.batch.device, worker, workers)
        overrides.set(
            scene.render,
            engine="CYCLES",
            resolution_x=render.width,
            resolution_y=render.height,
            resolution_percentage=100,
            pixel_aspect_x=1,
            pixel_aspect_y=1,
            use_border=False,
            use_motion_blur=False,  # It would move the ids
            use_compositing=False,
            use_sequencer=False,
            use_multiview=False,
            use_freestyle=False,
            use_stamp=False,
            use_simplify=False,
            film_transparent=False,
            use_file_extension=False,
            use_persistent_data=False,
        )
        overrides.set(
            scene.cycles,
            samples=render.samples * (SAMPLES_WITHOUT_DENOISER if render.denoise and not denoise else 1),
            sample_offset=0,  # Ids come from sample 0, the one that goes through the pixel's centre
            use_layer_samples="IGNORE",
            use_adaptive_sampling=False,
            time_limit=0,
            seed=0,
            use_animated_seed=False,
            max_bounces=render.bounces,
            diffuse_bounces=render.bounces,
            use_fast_gi=False,
            use_light_tree=False,
            film_exposure=1,
            pixel_filter_type="BOX",
            use_denoising=denoise,
        )
        if bpy.app.version >= (4, 4):
            overrides.set(scene.cycles, use_sample_subset=False)
        if denoise:
            overrides.set(
                scene.cycles,
                denoiser="OPENIMAGEDENOISE",
                denoising_input_passes="RGB_ALBEDO_NORMAL",
                denoising_prefilter="NONE",
                denoising_quality="FAST",
            )
        for other in scene.view_layers:
            overrides.set(other, use=other == layer)
        overrides.set(
            layer, use_pass_combined=True, use_pass_z=True, use_pass_object_index=True, material_override=None
        )
        overrides.set(layer, pass_alpha_threshold=0.5, use_solid=True, use_sky=True)
        overrides.set(layer.cycles, use_denoising=True)
        _write_multilayer_exr(overrides, scene.render.image_settings)
        yield


def render_passes(scene: Scene, oysters: dict[int, Object], world: World, with_normals: bool = False) -> Passes:
    """Render inside `labelled_rendering`."""
    if len(oysters) > MAX_INDEX:
        raise UserError(
            f"The scene has {len(oysters):,} oysters, and Blender can tell {MAX_INDEX:,} apart. Delete some."
        )
    indices = {obj: index for index, obj in enumerate(oysters.values(), 1)}
    with Overrides() as overrides, tempfile.TemporaryDirectory() as scratch:
        for obj in bpy.data.objects:  # Not the scene's alone: it may show instances of others
            overrides.set(obj, pass_index=indices.get(obj, 0))
        path = Path(scratch) / "passes.exr"
        camera = present(scene.camera)
        overrides.set(as_type(camera.data, bpy.types.Camera).dof, use_dof=False)  # It would move the ids
        # A marker switches cameras when a render begins, and when it is set or set back.
        overrides.callback(setattr, scene, "camera", camera)
        for marker in scene.timeline_markers:
            overrides.set(marker, camera=None)
        overrides.set(scene, world=world, camera=camera)
        _render_to(path, scene)
        channels = read_passes(path)
        normals = _render_normals(path, scene) if with_normals else None
    index = channels["Object Index.X" if bpy.app.version >= (5, 0) else "IndexOB.X"].round().astype(np.int32)
    depth = channels["Depth.Z"]
    colour = np.nan_to_num(np.stack([channels[f"Combined.{name}"] for name in "RGB"], axis=-1)).clip(0, 1e4)
    return Passes(
        colour=blurred(colour, PIXEL_SOFTNESS),
        instances=np.array([0, *oysters], np.uint16)[index],
        depth=np.where(depth > 0, np.minimum(depth, FAR), np.float32(FAR)),
        normals=normals,
    )


def _render_normals(path: Path, scene: Scene) -> np.ndarray:
    """By a render of their own, as the picture's would hold the materials' bump and be averaged across edges."""
    with Overrides() as overrides:
        overrides.callback(bpy.data.materials.remove, plain := bpy.data.materials.new("Oysterforge plain"))
        overrides.set(current_context().view_layer, material_override=plain, use_pass_normal=True)
        overrides.set(scene.cycles, samples=1, max_bounces=0, use_denoising=False)
        _render_to(path, scene)
    channels = read_passes(path)
    normals = np.nan_to_num(np.stack([channels[f"Normal.{axis}"] for axis in "XYZ"], axis=-1))
    return normals / np.maximum(np.linalg.norm(normals, axis=-1, keepdims=True), 1e-6)


def _render_to(path: Path, scene: Scene) -> None:
    try:
        bpy.ops.render.render(scene=scene.name)
    except RuntimeError as error:
        raise UserError(
            f"Cycles failed ({str(error).strip()}). Free some memory and disk, or lower the size."
        ) from None
    result = next(image for image in bpy.data.images if image.type == "RENDER_RESULT")
    try:
        result.save_render(str(path), scene=scene)
    except RuntimeError:
        raise OSError(f"Cannot write the render to {path}") from None


def _write_multilayer_exr(overrides: Overrides, image_settings: ImageFormatSettings) -> None:
    for name in ("color_depth", "color_mode", "file_format"):  # Each change of format resets those before it
        overrides.callback(setattr, image_settings, name, getattr(image_settings, name))
    if bpy.app.version >= (5, 0):
        overrides.set(image_settings, media_type="MULTI_LAYER_IMAGE")
    image_settings.file_format, image_settings.color_depth = "OPEN_EXR_MULTILAYER", "32"
    overrides.set(image_settings, exr_codec="NONE")


def _choose_device(overrides: Overrides, scene: Scene, kind: str, worker: int, workers: int) -> None:
    cards = gpus(kind)
    overrides.set(scene.cycles, device="GPU" if cards else "CPU")
    if cards:
        preferences = cycles_preferences()
        overrides.set(preferences, compute_device_type=kind.upper())
        mine = {card.id for card in cards[worker % len(cards) :: workers]}
        for device in preferences.devices:
            overrides.set(device, use=device.id in mine)
    overrides.set(scene.render, threads_mode="AUTO")
    if workers > 1:
        overrides.set(scene.render, threads_mode="FIXED", threads=-(-scene.render.threads // workers))
