"""What follows a slider. `settle` is the timer that runs once the sliders rest."""

import bpy
import numpy as np
import pytest
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector
from PIL import Image

from oysterforge.blender_addon.objects import oysters_in
from oysterforge.blender_addon.pictures import read_picture
from oysterforge.blender_addon.storage import scene_settings, store
from oysterforge.blender_addon.ui import live, viewer
from oysterforge.blender_addon.ui.framing import frame_outline
from oysterforge.blender_addon.ui.freshness import AFTER_RENDER, is_stale
from oysterforge.blender_addon.ui.properties import output_folder
from oysterforge.blender_addon.ui.viewport import areas, space_of
from oysterforge.blender_addon.ui.viewport_water import haze
from oysterforge.shared.dataset import DatasetFolder
from oysterforge.shared.files import read_json
from oysterforge.shared.optics import to_linear, to_srgb
from oysterforge.shared.settings import SPECS

LENS = {"camera.intrinsics": (60, 62, 33, 22), "camera.coefficients": (-0.2, 0.05)}


@pytest.fixture
def renders():
    """Gains an entry for each render."""
    bpy.app.handlers.render_pre.append(note := lambda *_: seen.append(1))
    yield (seen := [])
    if note in bpy.app.handlers.render_pre:
        bpy.app.handlers.render_pre.remove(note)


@pytest.fixture
def exported(scene, state, ops):
    def frame():
        ops.new_folder()
        ops.export()
        folder = DatasetFolder(output_folder(scene))
        image, instances = (read_picture(path("scene-0001")) for path in (folder.image, folder.instances))
        return image, instances[..., 0], read_json(folder.frame("scene-0001"))

    return frame


@pytest.fixture
def shading(ops):
    return space_of(next(areas("VIEW_3D"))[1]).shading


def test_every_water_and_effect_slider_changes_the_preview_with_no_render(state, ops, renders, exported):
    state.water.type, state.water.lamp_share, state.water.turbidity = "bay", 0, (1, 1)
    ops.scatter()
    ops.preview()
    values = {"water.turbidity": 3, "water.particles": 500, "water.colour": (0.2, 0.3, 0.6), "camera.quality": 20}
    values |= {"water.type": "ocean", "water.shadow_share": 1, "camera.contrast": 0}
    keys = [key for key in AFTER_RENDER if not key.startswith(("labels.", "water.sun", "water.lamp"))]
    for key in sorted(keys, key=lambda key: key == "water.colour"):  # Last, since it switches white balance off
        before, value = viewer.shown.frames[0].image, values.get(key, 0.45 * SPECS[key].limits[1])
        section, name = key.split(".")
        setattr(getattr(state, section), name, (value, value) if "range" in SPECS[key].kind else value)
        assert key == "water.shadow_share" or (viewer.shown.frames[0].image != before).any(), key
    state.labels.empty = False
    live.settle()
    (shown,) = viewer.shown.frames
    assert len(renders) == 1 and not is_stale(bpy.context.scene)
    image, instances, _ = exported()
    assert (shown.image == image).all() and (shown.instances == instances).all()


@pytest.mark.parametrize("lens", [{}, LENS])
def test_a_large_frame_is_drafted_small_and_then_finished(scene, state, ops, lens, monkeypatch):
    monkeypatch.setattr("oysterforge.blender_addon.ui.preview._DRAFT_PIXELS", 1000)
    store(scene, lens)
    ops.scatter()
    ops.preview()
    state.water.type = "ocean"
    (draft,) = viewer.shown.frames
    live.settle()
    (finished,) = viewer.shown.frames
    assert (draft.image.shape, finished.image.shape) == ((24, 32, 3), (48, 64, 3))
    assert np.abs(draft.image.mean((0, 1)) - finished.image.mean((0, 1))).max() < 6
    assert np.mean(draft.instances == finished.instances[::2, ::2]) > 0.8


def test_the_light_follows_its_sliders_as_if_scattered_anew(scene, state, ops, exported):
    state.water.lamp_share = 0
    ops.scatter()
    ops.preview()
    state.water.lamp_share = 1
    live.settle()
    relit = viewer.shown.frames[0].image
    assert [obj.data.type for obj in scene.objects if obj.type == "LIGHT"] == ["SPOT"]
    ops.scatter()
    assert (exported()[0] == relit).all()


def test_a_reef_is_out_of_date_unless_it_is_live(scene, state, ops, tmp_path):
    ops.scatter()
    ops.preview()
    state.reef.count = 5
    live.settle()
    assert is_stale(scene) and len(oysters_in(scene)) == 12
    state.live = True
    live.settle()
    assert not is_stale(scene) and len(oysters_in(scene)) == 5 >= viewer.shown.frames[0].instances.max()
    state.seabed.textures = str(tmp_path / "absent")
    live.settle()
    assert "absent does not exist" in live.problem and len(oysters_in(scene)) == 5


def test_undo_goes_back_through_a_live_update_in_water(state, ops, shading):
    state.live, shading.type = True, "MATERIAL"
    ops.scatter()
    for count in (12, 5):
        state.reef.count = count
        bpy.ops.ed.undo_push()  # As a slider does
        live.settle()
    for count in (5, 12):
        bpy.ops.ed.undo()
        live.settle()
        scene = bpy.context.scene
        assert (scene.oysterforge.reef.count, len(oysters_in(scene))) == (count, 12) and haze(scene)


def test_nine_frames_are_the_batchs_and_leave_the_reef_alone(scene, state, ops, renders, exported):
    state.mix.clusters = state.mix.deck = 1
    state.shell.shapes, state.frame = 3, 2
    ops.scatter()
    oyster = oysters_in(scene)[0]
    oyster.location.z += 0.05
    oyster.select_set(True)
    before, names = exported(), set(bpy.data.objects.keys())
    ops.preview_grid()
    assert viewer.shown.caption.startswith("Frames 2 to 10") and viewer.viewer_image().size[0] > 3 * 64
    done, state.water.type = len(renders), "estuary"
    live.settle()
    frames = viewer.shown.frames
    assert len(renders) == done and len({frame.image.tobytes() for frame in frames}) == 9
    assert (
        set(bpy.data.objects.keys()) == set(scene.objects.keys()) == names
        and oyster.select_get()
        and not is_stale(scene)
    )
    state.water.type = "mixed"
    assert (exported()[0] == before[0]).all()
    state.water.type = "estuary"
    ops.scatter(step=4)
    assert (exported()[0] == frames[4].image).all()


def test_your_frame_stands_beside_the_preview(state, ops, shown_pixels, tmp_path):
    Image.new("RGB", (400, 200), (10, 200, 90)).save(tmp_path / "dive.png")
    ops.scatter()
    ops.preview()
    alone, state.reference = shown_pixels("IMAGE"), str(tmp_path / "dive.png")
    page = shown_pixels("IMAGE")
    assert (page[:, :96] == (10, 200, 90)).all() and (page[:, -64:] == alone).all()
    state.reference = str(tmp_path / "gone.png")
    assert "gone.png" in live.problem
    ops.preview()
    assert (shown_pixels("IMAGE") == alone).all()


@pytest.mark.parametrize("changes", [{"camera.distortion": 0.3}, LENS])
def test_the_camera_view_and_its_outline_hold_the_true_frame(scene, state, ops, exported, changes):
    store(scene, changes | {"reef.count": 0, "camera.scale": 12, "render.depth": True})
    ops.scatter()
    oysters, camera = exported()[2]["oysters"], scene.camera
    rays = frame_outline(scene, scene_settings(scene), 0)
    outline = np.array([world_to_camera_view(scene, camera, camera.matrix_world @ Vector(ray))[:2] for ray in rays])
    assert outline.min(0) == pytest.approx((0, 0), abs=0.02) and outline.max(0) == pytest.approx((1, 1), abs=0.02)
    assert outline[8, 1] < 0.99, "barrel distortion draws the middle of an edge in"
    places = [world_to_camera_view(scene, camera, Vector(np.array(oyster["pose"])[:3, 3]))[:2] for oyster in oysters]
    assert 0.4 < np.abs(np.subtract(places, 0.5)).max() < 0.65


def test_the_viewports_water_changes_no_export_and_leaves_no_trace(scene, state, ops, exported, shading, tmp_path):
    def look():
        view = scene.view_settings
        return (
            scene.world,
            view.view_transform,
            view.look,
            view.exposure,
            view.use_curve_mapping,
            scene.eevee.use_raytracing,
        )

    scene.world, scene.view_settings.look, scene.view_settings.exposure = bpy.data.worlds.new("Mine"), "AgX - Punchy", 1
    ops.scatter()
    dry, before = exported(), look()
    for leave in (
        lambda: bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "reef.blend")),
        lambda: setattr(state, "show_water", False) or live.settle(),
        lambda: setattr(shading, "type", "SOLID") or live.settle(),
    ):
        shading.type, state.show_water = "MATERIAL", True
        live.settle()
        assert haze(scene) and look() != before and shading.use_scene_lights
        wet = exported()
        assert (wet[0] == dry[0]).all() and wet[2] == dry[2]
        leave()
        assert look() == before and not haze(scene)


@pytest.mark.parametrize("kind", ["estuary", "ocean", "air"])
def test_the_viewports_levels_and_haze_come_close_to_the_frame(scene, state, ops, exported, shading, tmp_path, kind):
    water = {
        "water.type": kind,
        "water.turbidity": 2,
        "water.shadow_share": 0,
        "water.particles": 0,
        "render.depth": True,
    }
    store(scene, water | {"camera.tilt": 45, "camera.noise": 0, "camera.quality": 100, "render.samples": 8})
    ops.scatter()
    image, shading.type = exported()[0], "MATERIAL"
    live.settle()
    water, depth = haze(scene), read_picture(DatasetFolder(output_folder(scene)).depth("scene-0001")) / 1000
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 8, False
    scene.render.filepath = str(tmp_path / "view.png")
    bpy.ops.render.render(write_still=True)
    levelled = to_linear(read_picture(tmp_path / "view.png")[..., :3] / 255)
    clear = np.exp(-water.density * np.maximum(depth - water.start, 0))  # What the overlay draws
    seen = 255 * to_srgb(levelled * clear + to_linear(np.array(water.colour)) * (1 - clear))
    assert np.abs(seen.mean((0, 1)) - image.mean((0, 1))).max() < 10 and np.abs(seen - image).mean() < 14


def test_the_button_writes_selected_oysters_and_keeps_the_scene(scene, state, ops, tmp_path):
    state.mesh_output, state.mesh_format, state.shell.points = str(tmp_path / "models"), "OBJ", 16
    with pytest.raises(RuntimeError, match="No oyster is selected"):
        ops.export_meshes(selected=True)
    ops.add_oyster()
    blocks = [len(data) for data in (bpy.data.objects, bpy.data.meshes, bpy.data.materials, bpy.data.scenes)]
    ops.export_meshes(selected=True)
    ops.export_meshes()
    assert [path.parent.name for path in sorted(tmp_path.glob("models/*/visual.obj"))] == ["scene-0001", "shell-0001"]
    assert [len(data) for data in (bpy.data.objects, bpy.data.meshes, bpy.data.materials, bpy.data.scenes)] == blocks
    assert bpy.context.scene == scene and bpy.context.object.select_get()
