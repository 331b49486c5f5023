import bpy
import numpy as np
import pytest

from oysterforge import blender_addon
from oysterforge.blender_addon.storage import STORE, scene_settings
from oysterforge.blender_addon.ui import panels
from oysterforge.blender_addon.ui.properties import output_folder
from oysterforge.shared.errors import UserError
from oysterforge.shared.formats import BLEND
from oysterforge.shared.settings import SECTIONS, SPECS, Settings
from oysterforge.shared.settings_files import load_preset, load_settings, preset_names

NUMBERS = [
    key for key, spec in SPECS.items() if spec.kind in ("int", "float", "range", "int range", "colour", "points")
]


def field(key):
    section, name = key.split(".")
    return getattr(bpy.context.scene.oysterforge, section), name


def traces():
    handlers = {
        name: list(found)
        for name in dir(bpy.app.handlers)
        if isinstance(found := getattr(bpy.app.handlers, name), list)
    }
    menus = [list(menu._dyn_ui_initialize()) for menu in (bpy.types.VIEW3D_MT_mesh_add, bpy.types.IMAGE_HT_tool_header)]
    types = [name for name in dir(bpy.types) if "oysterforge" in name.lower()]
    return handlers, menus, types, "oysterforge" in bpy.types.Scene.bl_rna.properties


def test_disabling_leaves_nothing_behind(scene):
    before = traces()
    for _ in range(2):
        blender_addon.register()
        assert all(now != then for now, then in zip(traces(), before, strict=True))
        blender_addon.unregister()
        assert traces() == before


def test_a_file_that_never_used_the_add_on_gets_no_settings(scene, ops, tmp_path):
    assert scene.oysterforge.shell.mu1 == pytest.approx(Settings().shell.mu1)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "other.blend"))
    assert STORE not in scene


def test_each_section_is_in_one_panel():
    shown = [section for panel in panels.CLASSES for section in getattr(panel, "sections", ())]
    assert sorted(shown) == sorted(SECTIONS)


def test_fields_carry_help_units_and_limits(ops):
    for key, spec in SPECS.items():
        group, name = field(key)
        declared = group.bl_rna.properties[name]
        assert spec.help in declared.description
        assert spec.unit in declared.name
        if key in NUMBERS:
            assert (declared.hard_min, declared.hard_max) == pytest.approx(spec.limits)


def test_entering_what_a_field_shows_changes_nothing(scene, ops):
    for key in SPECS:
        setattr(*field(key), getattr(*field(key)))
    assert scene_settings(scene) == Settings()


@pytest.mark.parametrize("share", [0, 0.137, 0.6180339, 1])
def test_numbers_survive_32_bit_floats(scene, ops, share):
    typed = {}
    for key in NUMBERS:
        spec = SPECS[key]
        number = spec.limits[0] + share * (spec.limits[1] - spec.limits[0])
        number = round(number) if spec.kind.startswith("int") else float(f"{number:.6g}")
        typed[key] = np.full(np.shape(spec.default), number)
        setattr(*field(key), typed[key].ravel().tolist() if typed[key].ndim else number)
    assert scene_settings(scene) == Settings().changed({key: value.tolist() for key, value in typed.items()})


def test_picking_a_water_colour_puts_it_to_use(scene, state):
    state.water.type, state.water.colour = "bay", (0.2, 0.4, 0.6)
    assert (scene_settings(scene).water.type, scene_settings(scene).water.colour) == ("custom", (0.2, 0.4, 0.6))


def test_a_size_or_count_beyond_the_limits_is_held_at_them_or_refused(scene, state, ops):
    state.render.width = state.reef.count = 10**6
    assert (state.render.width, state.reef.count) == (8192, 20_000)
    scene[STORE]["reef.count"] = 10**6  # As under Custom Properties
    with pytest.raises(RuntimeError, match=r"(?s)reef\.count.*0 to 20000"):
        ops.scatter()


def test_one_end_of_a_range_pushes_the_other(scene, state):
    state.reef.density = (50, 100)
    state.reef.density[0] = 120
    assert scene_settings(scene).reef.density == (120, 120)
    state.reef.density[1] = 30
    assert scene_settings(scene).reef.density == (30, 30)


def test_a_saved_file_holds_every_setting_and_reads_without_the_add_on(scene, tmp_path):
    blender_addon.register()
    scene.oysterforge.water.type = "bay"
    blender_addon.unregister()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "reef.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "reef.blend"))
    assert set(bpy.context.scene[STORE].keys()) == {"format", *SPECS}
    assert scene_settings(bpy.context.scene) == Settings().changed({"water.type": "bay"})


def test_a_newer_file_is_refused_until_its_settings_are_replaced(scene, state, ops):
    scene[STORE]["format"] = BLEND.version + 1
    with pytest.raises(RuntimeError, match="Upgrade oysterforge"):
        ops.scatter()
    ops.load_preset(preset="reef")
    assert scene_settings(scene) == load_preset("reef")


def test_a_chosen_object_may_be_renamed_or_deleted(scene, state, ops):
    bpy.ops.mesh.primitive_plane_add()
    ops.use_active(key="seabed.surface")
    bpy.context.object.name = "Sandbank"
    assert scene_settings(scene).seabed.surface == state.seabed.surface == "Sandbank"
    with pytest.raises(RuntimeError, match=r"does not suit camera\.object"):
        ops.use_active(key="camera.object")
    bpy.data.objects.remove(bpy.context.object)
    assert scene_settings(scene).seabed.surface == ""


def test_relative_folders_keep_their_meaning_through_save_as(scene, state, tmp_path):
    state.shell.textures, state.output = "//photos/", "//frames"
    with pytest.raises(UserError, match="not saved yet"):
        scene_settings(scene)
    (tmp_path / "a/b").mkdir(parents=True)
    for name, copy in (("one.blend", False), ("a/copy.blend", True), ("a/b/two.blend", False)):
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / name), copy=copy)
        assert scene_settings(scene).shell.textures == str(tmp_path.resolve() / "photos")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a/copy.blend"))
    assert scene_settings(bpy.context.scene).shell.textures == str(tmp_path.resolve() / "photos")
    assert output_folder(bpy.context.scene) == tmp_path.resolve() / "frames"


@pytest.mark.parametrize("preset", preset_names())
def test_settings_go_through_toml_unchanged(scene, state, ops, tmp_path, preset):
    ops.load_preset(preset=preset)
    assert scene_settings(scene) == load_preset(preset).changed({"batch.count": 2, "batch.workers": 1})
    state.shell.apex, state.seabed.textures = 0.37, str(tmp_path / "Meeresböden")
    settings, path = scene_settings(scene), tmp_path / "mine.toml"
    ops.save_settings(filepath=str(path))
    assert load_settings(path, Settings()) == settings
    state.shell.apex = 0.5
    ops.load_settings(filepath=str(path))
    assert scene_settings(scene) == settings


def test_loading_keeps_the_rest_and_a_bad_file_changes_nothing(scene, state, ops, tmp_path):
    path, before = tmp_path / "part.toml", scene_settings(scene)
    path.write_text("[shell]\nmu1 = 20\nsigma = 3")
    with pytest.raises(RuntimeError, match=r"(?s)part\.toml.*Did you mean"):
        ops.load_settings(filepath=str(path))
    assert scene_settings(scene) == before
    path.write_text("[shell]\nmu1 = 20")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "reef.blend"))
    state.seabed.textures = "//sand"
    ops.load_settings(filepath=str(path))
    assert state.seabed.textures == "//sand"
    state.seabed.textures = ""
    assert scene_settings(scene) == before.changed({"shell.mu1": 20})
    ops.load_settings(filepath=str(path), keep_others=False)
    assert scene_settings(scene) == Settings().changed({"shell.mu1": 20})
