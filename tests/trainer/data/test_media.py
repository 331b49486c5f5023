import shutil
from pathlib import Path

import pytest
from PIL import Image

from oysterforge.shared.errors import UserError
from oysterforge.shared.textures import texture_photos
from oysterforge.trainer.data.folders import source_files
from oysterforge.trainer.data.images import find_images
from oysterforge.trainer.data.media import find_media
from oysterforge.trainer.data.video import open_dives
from oysterforge.trainer.labels.footage import find_footage

BINARY = bytes(range(256))


@pytest.fixture
def video(film, texture, tmp_path):
    return lambda name, count=8: film(tmp_path / name, [texture(48, 64, len(name) * 100 + n) for n in range(count)])


@pytest.fixture
def found(tmp_path):
    def names(*sources):
        media = find_media(sources or [tmp_path])
        return [path.relative_to(tmp_path).as_posix() for path in media.videos + media.photos]

    return names


def test_picked_frames_do_not_count_beside_their_videos(video, found, command, put, tmp_path, caplog):
    command("frames", video("dive.mp4", 30), "--out", tmp_path / "picked", "--count", 3)
    frames = sorted((tmp_path / "picked").glob("*.jpg"))
    put(f"to label/{frames[0].name}")
    put("stills/a.jpg")
    assert found() == ["dive.mp4", "stills/a.jpg"]
    assert str(tmp_path / "picked") in caplog.text and frames[0].name in caplog.text
    assert found(tmp_path / "dive.mp4", tmp_path / "picked") == ["dive.mp4"]
    assert len(found(tmp_path / "picked")) == 3
    assert set(frames) < set(source_files(tmp_path)), "they may have been labelled where they lie"


def test_renders_are_footage_only_on_their_own(make_reef, found, put, tmp_path):
    make_reef(tmp_path / "renders", 2, 0)
    assert len(found()) == 2
    put("a.jpg")
    assert found() == ["a.jpg"]


def test_an_export_beside_its_source_is_left_out(command, put, two_oysters, tmp_path):
    own = [put("set/images/a.jpg"), put("set/instances/a.png", two_oysters)]
    command("convert", tmp_path / "set", "--to", "coco", "--out", tmp_path / "coco")
    assert source_files(tmp_path) == own
    shutil.rmtree(tmp_path / "set")
    assert len(find_images(tmp_path)) == 1


@pytest.mark.parametrize(
    ("name", "sidecars"),
    [
        ("Cockpit (May 04, 2025) #1a.webm.mp4", ["Cockpit (May 04, 2025) #1a.webm.jpeg"]),
        ("dive.mkv", ["dive.JPG", "thumbnail_dive.mkv.jpeg", "dive_thumb.png", "thumbnails/dive.jpg"]),
        ("GX010294.MP4", ["GX010294.THM", "GL010294.LRV"]),
        ("DJI_0001.MP4", ["DJI_0001.LRF"]),
        ("CLIP/C0001.MP4", ["THMBNL/C0001T01.JPG"]),
    ],
)
def test_what_cameras_save_beside_a_video_is_named_and_left_out(video, put, found, tmp_path, caplog, name, sidecars):
    video(name)
    for sidecar in sidecars:
        put(sidecar, BINARY if sidecar.endswith(("THM", "LRV", "LRF")) else None)
    put("quadrat.jpg")
    assert found() == [name, "quadrat.jpg"]
    assert list(find_images(tmp_path)) == ["quadrat"]
    assert all(Path(sidecar).name in caplog.text for sidecar in sidecars)


def test_a_live_photo_is_its_photo(video, put, found, tmp_path):
    put("IMG_0001.JPG")
    video("IMG_0001.MOV")
    put("q2.jpg", Image.new("RGB", (1600, 1200)))
    video("q2.mov")
    assert found() == ["IMG_0001.JPG", "q2.jpg"]
    with pytest.raises(UserError, match="holds no video"):
        open_dives([tmp_path])


def test_a_photo_in_two_formats_counts_once_and_namesakes_twice(put, texture, found, caplog):
    put("a.tif", texture(120, 160))
    put("a.jpg", Image.fromarray(texture(120, 160)).resize((80, 60)))
    put("a.ORF", BINARY)
    put("b.jpg")
    put("b.webp")
    assert found() == ["a.tif", "b.jpg", "b.webp"]
    assert "a.jpg" in caplog.text and "repeat the photo beside them" in caplog.text


def test_links_copies_and_sources_named_twice_count_once(video, put, found, tmp_path, caplog):
    originals = [video("dive/GX010001.MP4"), video("dive/GX020001.MP4", 9), put("dive/a.jpg")]
    shutil.copy(originals[0], tmp_path)
    shutil.copy(originals[2], tmp_path / "dive" / "a (1).jpg")
    (tmp_path / "b.jpg").symlink_to(originals[2])
    (tmp_path / "again").symlink_to(tmp_path / "dive")
    assert found(tmp_path, tmp_path / "again", *originals) == ["dive/GX010001.MP4", "dive/GX020001.MP4", "dive/a.jpg"]
    assert "a (1).jpg" in caplog.text
    assert list(find_images(tmp_path)) == ["dive/a"]
    assert [len(dive.chapters) for dive in open_dives([tmp_path, *originals[:2]])] == [2]


def test_pictures_that_differ_in_one_pixel_are_no_copies(put, texture, found):
    picture = texture(400, 400)
    put("a.bmp", picture)
    picture[30, 30] += 1
    put("b.bmp", picture)
    assert found() == ["a.bmp", "b.bmp"]


def test_folders_that_link_to_each_other(put, tmp_path):
    for own, other in ("ab", "ba"):
        put(f"{own}/{own}.jpg")
        (tmp_path / own / "other").symlink_to(tmp_path / other)
    assert list(find_images(tmp_path)) == ["a/a", "b/b"]
    assert list(find_images(tmp_path / "a")) == ["a", "other/b"]


def test_whatever_is_not_read_is_named_with_a_remedy(put, found, tmp_path, caplog):
    unread = ["a.dng", "b.ORF", "c.GPR", "d.jxl", "e.braw", "no suffix"]
    for name in unread:
        put(name, BINARY)
    for name in ["notes.md", "dive.srt", "script.ts"]:
        put(name, "text")
    with pytest.raises(UserError, match=r"raw photos, to be exported as JPEG.*c\.GPR"):
        find_images(tmp_path)
    with pytest.raises(UserError, match="raw converter"):
        find_media([tmp_path / "a.dng"])
    put("f.jfif")
    assert found() == ["f.jfif"]
    assert all(name in caplog.text for name in unread) and len(caplog.records) == len(unread)


def test_footage_to_learn_from_names_only_what_it_leaves_out(video, put, texture, tmp_path, caplog):
    dive, photo = video("dive.mp4"), put("stills/a.jpg")
    put("b.jpg", texture())
    put("test/images/a long name.jpg", texture())
    assert find_footage(tmp_path) == ([dive], {"stills/a": photo})
    assert "b.jpg" in caplog.text and "dive.mp4" not in caplog.text


def test_a_texture_folder_names_what_blender_cannot_read(put, tmp_path, caplog):
    put("IMG_1.HEIC", BINARY)
    put("b.dng", BINARY)
    with pytest.raises(UserError, match="JPEG or PNG"):
        texture_photos(str(tmp_path))
    assert [put("c.jpg")] == texture_photos(str(tmp_path))
    assert "IMG_1.HEIC" in caplog.text and "b.dng" in caplog.text


def test_of_two_copies_the_test_frame_stays(put, texture, tmp_path):
    put("a.jpg", texture())
    put("test/images/a long name.jpg", texture())
    assert list(find_images(tmp_path)) == ["test/a long name"]
