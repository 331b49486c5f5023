import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from mishaps import finishes_as_if_unbroken
from PIL import Image
from scipy.spatial.transform import Rotation

import oysterforge as of
from oysterforge.shared.oyster import grow_oysters
from oysterforge.shared.settings import Settings
from oysterforge.shared.settings_files import load_preset, load_settings
from oysterforge.shared.textures import texture_photos
from oysterforge.trainer.cli import main
from oysterforge.trainer.data.images import read_image, write_image
from oysterforge.trainer.fitting.scans import fit_scan, pooled_settings
from oysterforge.trainer.fitting.search import Trial, _settings_like


def fitted(tmp_path, *arguments):
    main(["fit", *map(str, arguments), "--trials=0", "--out", str(tmp_path / "fitted.toml")])
    return load_settings(tmp_path / "fitted.toml", Settings())


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    out = tmp_path_factory.mktemp("frames")
    scene = ["reef.count=0", "reef.density=100", "camera.scale=30", "water.type=custom", "water.colour=0.3,0.5,0.4"]
    scene += ["camera.brightness=0.45", "camera.contrast=0.12", "reef.tilt=0"]
    main(["render", str(out), "--preset=paper", "--count=8", "--size=200", *(f"--set={text}" for text in scene)])
    return out


@pytest.mark.parametrize(("seed", "suffix"), [(0, "ply"), (1, "STL")])
def test_a_known_valve_is_recovered_in_any_pose_and_units(seed, suffix, tmp_path):
    shell = replace(Settings().shell.without_fouling(), empty_share=1, broken_share=0, slender_share=0, curve=(0, 0))
    mesh = grow_oysters(
        replace(shell, sigma1=20, frill=0, lumps=0, apex=0.35, points=96), 1, np.random.default_rng(seed)
    )[0].mesh
    vertices = Rotation.random(random_state=seed).apply(np.array(mesh.vertices)) * 731 + 40
    trimesh.Trimesh(vertices, mesh.triangles).export(tmp_path / f"valve.{suffix}")
    fit = fit_scan(tmp_path / f"valve.{suffix}")
    length, width, depth = np.ptp(mesh.vertices, axis=0)
    assert (fit.width, fit.depth) == pytest.approx((width / length, depth / length), abs=0.03)
    assert fit.iou > 0.98 and fit.surface_error < 0.02 and fit.shell.apex == pytest.approx(0.35, abs=0.08)


def test_the_default_shell_is_the_fit_to_real_scans(real_data):
    fits = [fit_scan(path) for path in sorted((real_data / "shell-scans").iterdir())]
    assert np.mean([fit.iou for fit in fits]) >= 0.95
    for key, value in pooled_settings(fits).items():
        np.testing.assert_allclose(Settings().flat()[key], value, rtol=0.1, atol=0.01, err_msg=key)


def test_the_settings_of_rendered_frames_are_recovered(frames, tmp_path):
    settings = fitted(tmp_path, frames, "--textures", tmp_path / "cut")
    assert settings.water.colour == pytest.approx((0.3, 0.5, 0.4), abs=0.04)
    assert np.mean(settings.camera.contrast) == pytest.approx(0.12, abs=0.02)
    assert np.mean(settings.camera.scale) == pytest.approx(30, rel=0.2)
    assert np.mean(settings.reef.density) == pytest.approx(100, rel=0.3)
    assert Path(settings.seabed.textures) == tmp_path.resolve() / "cut" / "seabed"
    assert len(texture_photos(settings.seabed.textures)) > 2


def test_open_water_is_not_cut_as_seabed(frames, tmp_path):
    hazy = shutil.copytree(frames, tmp_path / "hazy")
    for image in (hazy / "images").iterdir():
        pixels, instances = read_image(image).copy(), np.array(Image.open(hazy / "instances" / image.name))
        pixels[:110] = np.linspace(150, 110, 110)[:, None, None] * (0.6, 1, 0.9)
        instances[:110] = 0
        write_image(image, pixels)
        Image.fromarray(instances).save(hazy / "instances" / image.name)
    squares = texture_photos(fitted(tmp_path, hazy, "--textures", tmp_path / "cut").seabed.textures)
    assert squares and all(read_image(square)[..., 1].std(axis=1).mean() > 1 for square in squares)


def test_the_nearest_trials_set_the_mix_the_view_and_the_clutter():
    near = [Trial(Path(), "wide", 70 + n, 12, 1.5, {"kelp": (0, 8)}, None) for n in range(5)]
    far = [Trial(Path(), "deck", 10, 60, 0, {}, None)] * 20
    settings = Settings().changed(_settings_like(near, near + far))
    assert settings.camera.tilt == pytest.approx((70.4, 73.6)) and settings.water.turbidity == (1.5, 1.5)
    assert settings.mix.wide > 70 > settings.mix.deck > 0 and settings.clutter.kelp == (0, 8)


def test_the_search_writes_a_mix_and_a_sheet(tmp_path):
    oblique = of.Settings.load("ridge", {"render.width": 96, "render.height": 96, "camera.tilt": 80})
    of.render(tmp_path / "frames", oblique, count=2)
    result = of.fit(shutil.copytree(tmp_path / "frames/images", tmp_path / "photos"), tmp_path / "site.toml", trials=8)
    assert 0 < result.settings.mix.barren < 5 and result.settings.camera.tilt != Settings().camera.tilt
    assert read_image(result.sheet).shape[1] > 4 * 256


def test_a_fit_survives_mishaps(frames, tmp_path):
    finishes_as_if_unbroken(
        lambda out: ["fit", frames, "--trials=0", "--out", out / "site.toml", "--textures", out / "cut"], tmp_path
    )


def test_textures_are_never_mixed_with_others_or_written_over(frames, tmp_path, capsys):
    fitted(tmp_path, frames, "--textures", tmp_path / "cut")
    (retouched := tmp_path / "cut/seabed/00.png").write_text("retouched")
    (tmp_path / "fitted.toml").unlink()
    fitted(tmp_path, frames, "--textures", tmp_path / "cut")
    (tmp_path / "fitted.toml").unlink()
    other = shutil.copytree(frames, tmp_path / "other")
    shutil.copyfile(other / "images/000001.png", other / "images/000000.png")
    for folder, message in (("cut", "other inputs"), ("other", "other files")):
        with pytest.raises(SystemExit):
            fitted(tmp_path, other, "--textures", tmp_path / folder)
        assert message in capsys.readouterr().err
    assert retouched.read_text() == "retouched"


def test_photos_without_labels_set_only_the_look(frames, tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos" / "a.png").write_bytes((frames / "images" / "000000.png").read_bytes())
    settings = fitted(tmp_path, tmp_path / "photos")
    assert settings.water.type == "custom" and settings.reef == load_preset("reef").reef


@pytest.mark.parametrize("name", ["fitted.toml", "valve.ply"])
def test_an_existing_output_or_a_broken_scan_is_named(name, tmp_path, capsys):
    (tmp_path / name).write_text("mine")
    with pytest.raises(SystemExit, match="1"):
        fitted(tmp_path, tmp_path)
    assert name in capsys.readouterr().err and (tmp_path / name).read_text() == "mine"
