"""Labels against the geometry, and against everything in a scene that could disturb them."""

import bpy
import numpy as np
import pytest
from PIL import Image

from oysterforge.blender_addon.cycles_render import labelled_rendering, render_passes
from oysterforge.blender_addon.frame import capture_frame
from oysterforge.blender_addon.objects import OYSTER_ID, number_oysters, oysters_in
from oysterforge.blender_addon.pictures import read_photo
from oysterforge.blender_addon.scene import build_frame, reef_collection
from oysterforge.shared.distortion import BarrelDistortion
from oysterforge.shared.errors import UserError
from oysterforge.shared.settings import Settings
from oysterforge.shared.settings_files import load_preset
from oysterforge.shared.view import pixel_centres

SMALL = {"render.width": 96, "render.height": 64, "render.samples": 2, "render.denoise": False, "reef.bare_share": 0}
EVERY_OYSTER = {"labels.min_visible": 0, "labels.min_area": 0, "labels.min_contrast": 0, "camera.distortion": 0}
REEF = Settings().changed(SMALL | EVERY_OYSTER | {"camera.tilt": 30, "clutter.presence": 1, "camera.scale": 20})
PAPER = load_preset("paper").changed(SMALL)


def capture(scene, settings, index=0):
    with labelled_rendering(scene, settings):
        return capture_frame(scene, settings, index)


def rendered(scene, settings, index=0):
    build_frame(scene, settings, index)
    return capture(scene, settings, index)


def rasterised(scene, camera):
    """Ids and depth from a z-buffer that knows only the meshes and the camera of the frame's record."""
    width, height = camera["width"], camera["height"]
    ids, nearness = np.zeros((height, width), int), np.zeros((height, width))
    for obj in (obj for obj in scene.objects if obj.type == "MESH"):
        to_camera = np.linalg.inv(camera["pose"]) @ np.array(obj.matrix_world)
        x, y, z, _ = to_camera @ np.array([(*vertex.co, 1) for vertex in obj.data.vertices]).T
        scale = camera["focal_px"] / -z
        projected = np.column_stack([camera["centre_px"][0] + x * scale, camera["centre_px"][1] - y * scale, -1 / z])
        faces = projected[[face.vertices[:] for face in obj.data.loop_triangles]]
        low = np.ceil(faces[..., :2].min(1) - 0.5).clip(0, (width, height)).astype(int)
        high = np.floor(faces[..., :2].max(1) + 0.5).clip(0, (width, height)).astype(int)
        for i in np.flatnonzero((high > low).all(1) & (faces[..., 2] > 0).all(1)):
            window = np.s_[low[i, 1] : high[i, 1], low[i, 0] : high[i, 0]]
            rows, columns = np.mgrid[window] + 0.5
            corners = np.column_stack([faces[i, :, :2], np.ones(3)])
            weights = np.dstack([columns, rows, np.ones_like(rows)]) @ np.linalg.pinv(corners)
            near = weights @ faces[i, :, 2]
            hit = (weights >= 0).all(2) & (near > nearness[window])
            nearness[window][hit], ids[window][hit] = near[hit], obj.get(OYSTER_ID, 0)
    return ids, nearness


@pytest.mark.parametrize("settings", [PAPER, REEF], ids=["paper", "reef"])
def test_labels_equal_an_independent_projection(scene, settings):
    frame = rendered(scene, settings)
    ids, nearness = rasterised(scene, frame.record["camera"])
    assert len(np.unique(ids)) > 5
    assert np.count_nonzero(ids != frame.instances) <= 2  # A pixel's centre can lie on an edge
    assert (np.roll(ids, 1, axis=1) != frame.instances).sum() > 100, "a shift of one pixel would show"
    assert np.median(np.abs(frame.depth * nearness - 1)[ids > 0]) < 1e-4


def test_scene_settings_change_no_label_and_come_back(scene):
    clean = rendered(scene, PAPER)
    camera = scene.camera
    for frame, offset in ((0, -0.2), (2, 0.2), (1, 0)):
        camera.delta_location.x = offset
        camera.keyframe_insert("delta_location", frame=frame)
    disturbances = [
        (scene.view_settings, {"exposure": 3, "gamma": 2, "view_transform": "Raw"}),
        (scene.render, {"dither_intensity": 2, "use_motion_blur": True, "resolution_percentage": 50}),
        (scene.render, {"use_border": True, "border_max_x": 0.5, "film_transparent": True, "pixel_aspect_x": 2}),
        (scene.render.image_settings, {"file_format": "JPEG", "color_mode": "BW"}),
        (scene.cycles, {"film_exposure": 5, "filter_width": 8, "sample_offset": 7, "seed": 3}),
        (camera.data.dof, {"use_dof": True, "aperture_fstop": 0.25, "focus_distance": 5}),
        (oysters_in(scene)[0], {"pass_index": 9}),
        (scene.objects["Seabed"], {"pass_index": 2}),
    ]
    for owner, values in disturbances:
        for name, value in values.items():
            setattr(owner, name, value)
    disturbed = capture(scene, PAPER)
    np.testing.assert_array_equal(disturbed.instances, clean.instances)
    assert np.abs(disturbed.image.astype(int) - clean.image).max() <= 1
    for owner, values in disturbances:
        assert {name: getattr(owner, name) for name in values} == values


def test_camera_effects_change_no_label(scene):
    effects = {"camera.blur": 2, "camera.defocus": 3, "camera.motion_blur": 8, "camera.noise": 0.1, "camera.quality": 9}
    clean, affected = rendered(scene, PAPER), rendered(scene, PAPER.changed(effects | {"water.type": "estuary"}))
    np.testing.assert_array_equal(affected.instances, clean.instances)
    assert np.abs(affected.image.astype(int) - clean.image).mean() > 10


def test_distortion_applies_to_labels(scene):
    straight, bent = rendered(scene, PAPER), rendered(scene, PAPER.changed({"camera.distortion": 0.3}))
    x, y = BarrelDistortion(bent.record["camera"]["distortion"], 96, 64).to_pinhole(pixel_centres(96, 64)).astype(int).T
    assert np.mean(bent.instances == straight.instances[y, x].T) > 0.999 > np.mean(bent.instances == straight.instances)


def test_the_visible_share_and_the_label_rule(scene):
    settings = PAPER.changed({"reef.count": 1, "reef.density": 5000, "camera.scale": 50, "reef.tilt": 0})
    whole = rendered(scene, settings).record["oysters"][0]
    assert whole["visible"] > 0.93 and 80 <= whole["size_mm"][0] <= 96

    centre = oysters_in(scene)[0].location
    bpy.ops.mesh.primitive_plane_add(size=1, location=(centre.x + 0.5, centre.y, 0.035))
    half = capture(scene, settings).record["oysters"][0]
    assert 0.2 < half["visible"] < 0.8
    assert half["visible"] == pytest.approx(half["area"] / whole["area"], abs=0.06)

    for key, value, ignored in (
        ("min_visible", 0.85, True),
        ("min_area", 20_000, True),
        ("min_contrast", 1.5 * half["contrast"], True),
        ("min_contrast", 2.5 * half["contrast"], False),
        ("empty", False, False),
    ):
        frame = capture(scene, settings.changed({f"labels.{key}": value}))
        assert not frame.mask.any() and frame.ignore.sum() == half["area"] * ignored
        assert (frame.record["oysters"], frame.record["unlabelled"]) == ([], [half | {"ignored": ignored}])


def test_a_murky_frame_has_the_same_labels_at_any_size(scene):
    murky = load_preset("silted").changed({"water.turbidity": 2.5, "camera.scale": 25, "camera.tilt": 65})
    records = [
        rendered(scene, murky.changed({"render.width": side, "render.height": side // 2})).record for side in (256, 512)
    ]
    small, large = ({oyster["id"] for oyster in record["oysters"]} for record in records)
    assert len(small) > 5 and len(small ^ large) <= 0.1 * len(small | large)
    assert {oyster["ignored"] for oyster in records[0]["unlabelled"]} == {True, False}


def test_a_shifted_camera_of_the_users_own(scene):
    bpy.ops.object.camera_add(location=(0.3, 0.2, 0.7), rotation=(0.2, 0.1, 1))
    camera = bpy.context.object
    camera.data.shift_x, camera.data.shift_y, camera.data.sensor_fit = 0.1, -0.2, "VERTICAL"
    frame = rendered(scene, PAPER.changed({"camera.object": camera.name}))
    assert frame.mask.any() and np.count_nonzero(rasterised(scene, frame.record["camera"])[0] != frame.instances) <= 2


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "L"])
def test_texture_photos_colour_the_frame(scene, mode, tmp_path):
    Image.new("RGB", (1500, 275), (200, 30, 30)).convert(mode).save(tmp_path / "牡蠣 1.PNG")
    frame = rendered(scene, PAPER.changed({"shell.textures": str(tmp_path)}))
    red, green, _ = frame.image[frame.mask > 0].mean(0)
    assert red / green == pytest.approx(1, abs=0.15) if mode == "L" else red > 2 * green


@pytest.mark.parametrize("name", ["8.jfif", "10.png", "12.tif", "16.png"])
def test_a_texture_photo_is_as_bright_at_any_depth(name, tmp_path):
    bits, path = int(name.split(".")[0]), tmp_path / name
    pixels = np.full((16, 24), 0.8 * 2**bits, np.uint8 if bits == 8 else np.uint16)
    Image.fromarray(pixels).save(path)
    assert read_photo(path, 12) == pytest.approx(np.full((8, 12, 3), 204), abs=1)


def test_a_broken_texture_is_named_and_the_reef_is_kept(scene, tmp_path):
    build_frame(scene, PAPER, 0)
    (tmp_path / "sand.jpg").write_text("not a picture")
    with pytest.raises(UserError, match=r"sand\.jpg"):
        build_frame(scene, PAPER.changed({"seabed.textures": str(tmp_path)}), 1)
    assert len(oysters_in(scene)) == 50


def test_rebuilding_leaves_nothing_behind(scene):
    def blocks():
        return [len(getattr(bpy.data, kind)) for kind in ("objects", "meshes", "materials", "lights", "cameras")]

    build_frame(scene, REEF, 0)
    first = blocks()
    for index in (1, 2, 0):
        build_frame(scene, REEF, index)
    assert blocks() == first


def test_a_large_folder_of_photos_takes_bounded_memory(scene, tmp_path):
    for number in range(150):
        Image.new("RGB", (4, 4)).save(tmp_path / f"{number}.png")
    for index in range(40):
        build_frame(scene, PAPER.changed({"shell.textures": str(tmp_path), "reef.count": 1}), index)
    assert len(bpy.data.images) < 60


def test_a_marker_cannot_switch_the_camera(scene):
    before = rendered(scene, PAPER)
    camera = scene.camera
    bpy.ops.object.camera_add(location=(0.1, 0, 1))
    scene.timeline_markers.new("cut", frame=1).camera = bpy.context.object
    scene.camera = camera
    np.testing.assert_array_equal(capture(scene, PAPER).instances, before.instances)
    assert scene.camera == camera != scene.timeline_markers[0].camera


def test_a_reef_that_renders_would_not_show_is_refused(scene):
    build_frame(scene, PAPER, 0)
    reef_collection(scene).hide_render = True
    with pytest.raises(UserError, match="disabled in renders"):
        build_frame(scene, PAPER, 1)


@pytest.mark.parametrize("wanted", [70_000, 65_535, -3, "first", 2.5])
def test_any_id_that_a_user_types_gives_distinct_16_bit_labels(scene, wanted):
    before = rendered(scene, PAPER)
    first, second = (number_oysters(scene)[oyster["id"]] for oyster in before.record["oysters"][:2])
    first[OYSTER_ID] = second[OYSTER_ID] = wanted
    after = capture(scene, PAPER)
    pairs = np.unique([before.instances.ravel(), after.instances.ravel()], axis=1)
    assert len(set(pairs[0])) == len(set(pairs[1])) == pairs.shape[1]


def test_more_oysters_than_blender_can_tell_apart_are_refused(scene):
    build_frame(scene, PAPER, 0)
    with pytest.raises(UserError, match="can tell 32,767 apart"):
        render_passes(scene, dict.fromkeys(range(32_768), oysters_in(scene)[0]), None)
