import av
import numpy as np
import pytest

from oysterforge.shared.errors import UserError
from oysterforge.trainer.data.video import find_videos, open_dives


def numbered(count, first=0):
    """Frames whose brightness is their number, times four."""
    return [np.full((48, 64, 3), 4 * number, np.uint8) for number in range(first, first + count)]


def read(frames):
    return [(round(frame.rgb().mean() / 4), round(frame.time, 3)) for frame in frames]


def dive_of(*paths):
    (dive,) = open_dives(paths)
    return dive


@pytest.mark.parametrize("suffix", [".MP4", ".mov", ".mkv"])
def test_every_frame_comes_with_its_time_whatever_the_other_streams(film, tmp_path, suffix):
    dive = dive_of(film(tmp_path / f"plongée 牡蠣{suffix}", numbered(45), extra_streams=True))
    everything = [(number, number / 10) for number in range(45)]
    assert dive.duration == pytest.approx(4.5, abs=0.11)
    assert read(dive.frames()) == everything
    assert read(dive.frames(1.3, 2.7)) == everything[13:27]
    assert read(dive.frames(end=-1.95)) == everything[:26]
    assert read(dive.frames_at([0, 0.25, 0.3, 3.7, 4.4])) == [everything[n] for n in (0, 3, 37, 44)]
    assert read(dive.frames_at([0.5, 0.6, 3.7], keyframes=True)) == [everything[0], everything[30]]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_variable_rate_and_a_late_first_stamp(film, tmp_path, suffix):
    times = np.cumsum([0, *np.random.default_rng(0).choice([33, 40, 500], 39)]).tolist()
    dive = dive_of(film(tmp_path / f"a{suffix}", numbered(40), [time + 7000 for time in times]))
    expected = [(number, time / 1000) for number, time in enumerate(times)]
    assert read(dive.frames()) == expected
    assert read(dive.frames_at([time for _, time in expected[::3]])) == expected[::3]


@pytest.mark.parametrize("rotation", [90, 180, -90])
def test_rotation_tags_are_applied(film, tmp_path, texture, rotation):
    picture = texture(48, 64)
    (frame,) = dive_of(film(tmp_path / "a.mov", [picture], rotation=rotation)).frames()
    upright = np.rot90(picture, rotation // 90)
    assert np.abs(frame.rgb().astype(int) - upright).mean() < 5
    assert frame.grey(32).shape == (upright.shape[0] // 2, upright.shape[1] // 2)


@pytest.mark.parametrize("names", [("GOPR0294", "GP010294", "GP010295"), ("GX010294", "GX020294", "GX010295")])
def test_chapters_make_one_dive(film, tmp_path, put, names):
    paths = [film(tmp_path / f"{name}.MP4", numbered(20, first=20 * n)) for n, name in enumerate(names)]
    put(f"._{names[0]}.MP4", b"junk")
    put(f"{names[0]}.LRV", b"preview")
    assert find_videos(tmp_path) == paths
    dive, other = open_dives([paths[1], paths[0], tmp_path])
    assert (dive.name, other.name) == (names[0], names[2])
    assert [number for number, _ in read(dive.frames(1.5, 2.5))] == list(range(15, 25))
    assert read(dive.frames_at([1.9, 2.0, 3.9])) == [(19, 1.9), (20, 2.0), (39, 3.9)]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mkv", {}),
        ("a.mkv", {"live": "1"}),
        ("a.mp4", {"movflags": "faststart"}),
        ("a.mp4", {"movflags": "frag_keyframe"}),
    ],
)
def test_a_cut_off_file_is_read_as_far_as_it_goes(film, tmp_path, texture, caplog, name, options):
    path = film(tmp_path / name, [texture(48, 64, seed) for seed in range(60)], options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    dive = dive_of(path)
    assert 30 <= len(list(dive.frames())) <= 38
    assert 3 <= dive.duration <= 4
    if options in ({}, {"movflags": "faststart"}):  # The others claim no length.
        assert "is cut off" in caplog.text


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_seeking_reaches_frames_that_are_stored_after_the_next_keyframe(film, tmp_path, suffix):
    dive = dive_of(film(tmp_path / f"a{suffix}", numbered(40), x264="open-gop=1:bframes=3:b-adapt=0"))
    expected = [(number, number / 10) for number in range(40)]
    assert [read(dive.frames_at([time]))[0] for _, time in expected] == expected


def test_a_spoilt_last_chapter_is_named_and_the_rest_is_read(film, put, tmp_path, caplog):
    put("GX020001.MP4", film(tmp_path / "GX010001.MP4", numbered(20)).read_bytes()[:1000])
    assert len(list(dive_of(tmp_path).frames())) == 20
    assert "GX020001.MP4 cannot be read" in caplog.text


def test_a_recording_that_joins_a_live_stream_between_keyframes(film, tmp_path):
    with av.open(film(tmp_path / "whole.mp4", numbered(40))) as source, av.open(tmp_path / "a.mkv", "w") as late:
        stream = late.add_stream_from_template(source.streams.video[0])
        for packet in [packet for packet in source.demux() if packet.size][5:]:
            packet.stream = stream
            late.mux(packet)
    dive = dive_of(tmp_path / "a.mkv")
    assert [number for number, _ in read(dive.frames())] == list(range(10, 40))
    assert [number for number, _ in read(dive.frames_at([0, 1.8], keyframes=True))] == [10, 20]


@pytest.mark.parametrize("layout", ["yuvj420p", "yuv420p10le"])
def test_colours_of_full_range_and_ten_bit_footage(tmp_path, layout):
    red, green, blue = colour = np.array([30, 200, 90])
    luma = 0.2126 * red + 0.7152 * green + 0.0722 * blue  # BT.709, which HD cameras use.
    levels = np.array([luma, (blue - luma) / 1.8556, (red - luma) / 1.5748])
    ten_bit = layout.endswith("le")
    levels = (levels * (219, 224, 224) / 255 + (16, 128, 128)) * 4 if ten_bit else levels + np.array([0, 128, 128])
    planes = levels.round().astype(np.uint16 if ten_bit else np.uint8)
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("libx264", 10, width=64, height=64, pix_fmt=layout)
        stream.codec_context.colorspace = 1
        frame = av.VideoFrame(64, 64, layout)
        for plane, level in zip(frame.planes, planes, strict=True):
            plane.update(np.full(plane.buffer_size // planes.itemsize, level))
        container.mux([*stream.encode(frame), *stream.encode()])
    (frame,) = dive_of(tmp_path / "a.mp4").frames()
    assert np.abs(frame.rgb().mean(axis=(0, 1)) - colour).max() < 3


def test_damage_in_the_middle_does_not_end_the_dive(film, tmp_path, texture):
    path = film(tmp_path / "a.mp4", [texture(48, 64, seed) for seed in range(60)])
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 4000] = bytes(4000)
    path.write_bytes(content)
    assert [frame.time for frame in dive_of(path).frames()][-1] == pytest.approx(5.9)


def test_what_is_no_video_is_named(film, put, tmp_path):
    assert find_videos(put("a.jpg")) == []
    with pytest.raises(UserError, match=r"a\.jpg holds no video"):
        open_dives([tmp_path / "a.jpg"])
    without_index = put("b.mp4", film(tmp_path / "a.mp4", numbered(20)).read_bytes()[:1000])
    with pytest.raises(UserError, match=r"b\.mp4 cannot be read as video.*back in the camera"):
        open_dives([without_index])


def test_tags_that_are_not_utf_8_do_no_harm(film, texture, tmp_path):
    path = film(tmp_path / "a.mp4", [texture()] * 3)
    assert b"VideoHandler" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"VideoHandler", b"Vid\xe9oHandler"))
    assert len(list(open_dives([path])[0].frames())) == 3


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.ts", "libx264", {}),
        ("00001.MTS", "libx264", {}),
        ("a.avi", "libx264", {}),
        ("a.avi", "mpeg4", {"bf": "2"}),
        ("a.h264", "libx264", {}),
        ("a.hevc", "libx265", {"x265-params": "log-level=none:open-gop=0"}),
        ("a.m2t", "mpeg2video", {"bf": "2"}),
        ("a.wmv", "wmv2", {}),
        ("a.flv", "libx264", {}),
    ],
)
def test_other_containers_give_the_same_frames_and_times(tmp_path, name, codec, options):
    with av.open(tmp_path / name, "w") as container:
        stream = container.add_stream(
            codec, 30, width=64, height=48, options={"g": "10", "qmin": "1", "qmax": "1", **options}
        )
        for picture in numbered(45):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    dive = dive_of(tmp_path)
    everything = np.array([(number, number / 30) for number in range(45)])
    assert dive.duration == pytest.approx(1.5, abs=0.04)
    assert np.allclose(read(dive.frames()), everything, atol=0.002)
    assert np.allclose(read(dive.frames(0.79, 1.19)), everything[24:36], atol=0.002)
    assert np.allclose(
        [read(dive.frames_at([max(time - 0.01, 0)]))[0] for _, time in everything], everything, atol=0.002
    )
    for number, time in read(dive.frames_at([0, 0.5, 1.4], keyframes=True)):
        assert time == pytest.approx(number / 30, abs=0.002)


def test_interlaced_video_is_not_combed(film, tmp_path):
    fields = np.zeros((48, 64, 3), np.uint8)
    fields[::2] = 200
    (frame,) = dive_of(film(tmp_path / "a.mp4", [fields], x264="tff=1")).frames()
    assert frame.rgb().shape == (48, 64, 3) and np.abs(frame.rgb().astype(int) - 200).max() < 10
