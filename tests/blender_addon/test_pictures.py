"""Picture files on a disk that fills, and beyond the limit."""

import struct
import zlib
from contextlib import contextmanager

import numpy as np
import pytest

from oysterforge.blender_addon import cycles_render
from oysterforge.blender_addon.pictures import read_photo, read_picture, write_picture
from oysterforge.blender_addon.scene import build_frame
from oysterforge.shared.errors import UserError
from oysterforge.shared.settings_files import load_preset

NOISE = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)


@contextmanager
def room_for(size):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ("name", "pixels"), [("a.png", NOISE), ("a.png", NOISE[..., 0].astype(np.uint16) * 257), ("a.jpg", NOISE)]
)
def test_a_picture_that_does_not_fit_is_absent(name, pixels, tmp_path):
    write_picture(whole := tmp_path / name, pixels)
    size = whole.stat().st_size
    assert read_picture(whole).shape[:2] == (96, 96)
    for room in (0, 100, size // 2, size - 12, size - 1):
        with pytest.raises(OSError, match=name), room_for(room):
            write_picture(tmp_path / "full" / name, pixels)
        assert not list((tmp_path / "full").iterdir())


def test_a_render_that_does_not_fit_gives_no_passes(scene, monkeypatch):
    settings = load_preset("paper").changed({"render.width": 32, "render.height": 32, "reef.count": 1})
    sizes, read_passes = [], cycles_render.read_passes
    monkeypatch.setattr(
        cycles_render, "read_passes", lambda path: sizes.append(path.stat().st_size) or read_passes(path)
    )
    build_frame(scene, settings, 0)
    with cycles_render.labelled_rendering(scene, settings):
        cycles_render.render_passes(scene, {}, None)
        for room in (0, sizes[0] // 2, sizes[0] - 100):
            with pytest.raises(OSError, match=r"passes\.exr"), room_for(room):
                cycles_render.render_passes(scene, {}, None)


def test_a_vast_photo_is_refused_before_it_is_read(tmp_path):
    write_picture(path := tmp_path / "vast.png", NOISE)
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(UserError, match=r"vast\.png is 20000 × 20000"):
        read_photo(path, 1024)
