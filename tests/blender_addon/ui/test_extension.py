"""The built zip in the real Blender program."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from oysterforge.blender_addon import build_zip
from oysterforge.shared.dataset import DatasetFolder

SET_UP_A_FILE = """
import bpy, sys
state = bpy.context.scene.oysterforge
state.render.width, state.render.height, state.batch.count, state.reef.bare_share = 48, 32, 2, 0
bpy.ops.oysterforge.scatter(hide_obstacles=True)
bpy.ops.wm.save_as_mainfile(filepath=sys.argv[-1])
import addon_utils
assert not addon_utils._extensions_warnings_get()
"""
EXPORT_IN_TWO_LANGUAGES = """
import bpy, sys
for language in ("en_US", "ja_JP"):
    bpy.ops.wm.read_homefile(use_empty=True)
    view, state = bpy.context.preferences.view, bpy.context.scene.oysterforge
    view.language, view.use_translate_new_dataname = language, True
    state.render.width, state.render.height, state.reef.bare_share, state.output = 48, 32, 0, sys.argv[-1] + language
    for operator in ("add_oyster", "variations", "scatter", "export"):
        getattr(bpy.ops.oysterforge, operator)()
assert bpy.app.translations.pgettext_data("Cube") != "Cube"
"""


@pytest.fixture(scope="module")
def extension(tmp_path_factory):
    path = tmp_path_factory.mktemp("zip") / "oysterforge.zip"
    subprocess.run([sys.executable, "-S", build_zip.__file__, path], check=True)  # -S: no installed packages
    return path


@pytest.fixture(scope="module")
def user_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("blender user")


@pytest.fixture(scope="module")
def blender(blender_program, extension, user_folder):
    """Runs a Blender that has the zip installed and enabled, and gives what it printed."""

    def run(*arguments, before=(), status=0):
        finished = subprocess.run(
            [*before, blender_program, *arguments],
            env=os.environ | {"BLENDER_USER_RESOURCES": str(user_folder)},
            cwd=build_zip.ROOT,
            capture_output=True,
            text=True,
            timeout=240,
        )
        output = finished.stdout + finished.stderr
        assert finished.returncode == status and "Traceback" not in output, output
        return output

    run("--command", "extension", "install-file", "--repo", "user_default", "--enable", extension)
    return run


def test_the_zip_holds_the_add_on_alone_and_is_reproducible(extension):
    with zipfile.ZipFile(extension) as archive:
        tops = {name.split("/")[0] for name in archive.namelist()}
    assert tops == {"LICENSE", "__init__.py", "blender_manifest.toml", "assets", "shared", "blender_addon"}
    assert extension.read_bytes() == build_zip.extension_zip()


def test_importing_the_package_loads_neither_blender_nor_numpy():
    check = "import sys, oysterforge.blender_addon; assert not {'bpy', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_the_zip_validates(blender, extension):
    assert "Success" in blender("--command", "extension", "validate", extension)


def test_the_installed_script_renders_a_files_settings_enabled_or_not(blender, user_folder, tmp_path):
    path, script = tmp_path / "my reef.blend", next(user_folder.rglob("blender_addon/batch.py"))
    blender("-b", "--python-exit-code", "1", "--python-expr", SET_UP_A_FILE, "--", path)
    enabled, disabled = DatasetFolder(tmp_path / "enabled"), DatasetFolder(tmp_path / "disabled")
    blender("-b", path, "-P", script, "--", enabled.root)
    blender("-b", "--factory-startup", path, "-P", script, "--", disabled.root)
    assert enabled.read_record()["settings"]["render"]["width"] == 48
    assert enabled.complete_frames() == disabled.complete_frames() == ["000000", "000001"]
    assert enabled.instances("000001").read_bytes() == disabled.instances("000001").read_bytes()
    assert "new folder" in blender("-b", path, "-P", script, "--", enabled.root, "--seed=5", status=1)


def test_another_interface_language_gives_the_same_frame(blender, tmp_path):
    blender("-b", "--python-exit-code", "1", "--python-expr", EXPORT_IN_TWO_LANGUAGES, "--", f"{tmp_path}/")
    english, japanese = (DatasetFolder(tmp_path / name).image("scene-0001") for name in ("en_US", "ja_JP"))
    assert english.read_bytes() == japanese.read_bytes()


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="xvfb-run is not installed")
def test_a_new_users_first_steps_in_the_window(blender, tmp_path):
    driver = Path(__file__).with_name("drive_window.py")
    screen = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1200x800x24 -nolisten tcp"]
    assert "complete" in blender("--enable-event-simulate", "-P", driver, "--", tmp_path / "frames", before=screen)
