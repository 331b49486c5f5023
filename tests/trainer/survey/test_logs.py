import math
import random
import struct
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import ExifTags, Image
from pymavlink.dialects.v20 import ardupilotmega
from pytest import approx

from oysterforge.shared.errors import UserError
from oysterforge.trainer.survey.camera.telemetry import read_altitudes, read_track
from oysterforge.trainer.survey.footage import Photos, Video


def video(name="dive", seconds=3):
    return Video(name, SimpleNamespace(chapters=[SimpleNamespace(path=Path(f"{name}.MP4"))]), 0, seconds)


@pytest.fixture
def read(tmp_path):
    def read(text, *dives, start=None, column=None):
        (tmp_path / "log.csv").write_text(text, encoding="utf-8")
        return read_altitudes(tmp_path / "log.csv", dives[0] if dives else video(), start, len(dives), column)

    return read


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("time,altitude_m\n0,0.5\n2,0.7\n", None),
        ("\ufeffDive 3\n\nTime (s);Depth (m);Altitude (m)\n2;3,1;0,7\n;;\n0;3;0,5\n", None),
        ("time_ms,alt_cm,alt_confidence\n0,50,99\n500,0,0\n900,NaN,0\n1500,-1,0\n2000,70,99\n", None),
        ('time (ms),Altitude [mm]\n0,500\n"4,000",900\n', None),
        ("time;altitude\nms;mm\n0;500\n4.000;900\n", None),
        ("time,altitude\n0,0.5\n0.5,0.55\n1,9.9\n1.5,0.65\n2,0.7\n2.5,0.7\n", None),
        ("elapsed\tAltitude\n0:00\t0.5 m\n0:02\t70 cm\n", None),
        ("timestamp,altitude\n2024-06-01T23:59:59Z,0.5\n2024-06-02T00:00:01Z,0.7\n", 86399),
        ("Date,Time,Altitude ft\n6/1/24,1:00:00 PM,1.6404\n6/1/24,1:00:02 PM,2.2966\n", 13 * 3600),
        ("time,altitude\n1717200000,0.5\n1717200002,0.7\n", 1717200000),
        ("time,gps_altitude,altimeter_m\n0,2.4,0.5\n2,2.4,0.7\n", None),
        ("time,altitude,rangefinder_cm\n0,2.4,50\n2,2.4,70\n", None),
        ("time,alt_baro,alt_sonar,\n0,2.4,0.5,\n2,2.4,0.7,\n", None),
        ("time,distance [mm],confidence [%]\n0,500,100\n1,4300,12\n2,700,96\n", None),
        ("time,altitude,altitude_valid,gps_quality\n0,0.5,true,0\n1,3,false,2\n2,0.7,true,0\n", None),
        ("time,altitude\n1717243200,0.5\n1717243202,0.7\n", 12 * 3600),
        ("video,time,altitude\nother.mp4,0,2\nDIVE.mp4,0,0.5\ndive,2,0.7\n", None),
    ],
)
def test_logs_as_people_keep_them(read, text, start):
    log = read(text, start=start)
    assert log.at(1) == approx(0.6, abs=1e-4) and log.at(9) is None


def test_photos_are_looked_up_by_name(read):
    photos = Photos("site", {name: Path(f"{name}.JPG") for name in ("a.1", "b", "c")})
    log = read("photo,altitude\nc.jpg,0.4\nD:\\site\\A.1.jpg,0.9\n", photos)
    assert [log.at(number) for number in range(3)] == [0.9, None, 0.4]


@pytest.mark.parametrize(
    ("text", "dives", "message"),
    [
        ("time,depth\n0,3\n", 1, "not its depth"),
        ("time,altitude\n0,50\n", 1, "altitude_cm"),
        ("time,altitude\n0,half\n", 1, "'half' under 'altitude'"),
        ("time,altitude\n10:15:00,0.5\n", 1, "--video-start"),
        ("time,altitude\n6/1/2024 10:15,0.5\n", 1, "no seconds"),
        ("time,alt_front,alt_rear\n0,0.5,0.6\n", 1, "several heights"),
        ("time,altitude_m\n0,1,52\n2,1,55\n", 1, "line 2 has more cells"),
        ("time,gps_altitude\n0,2.4\n", 1, "no height above the seabed"),
        ("time,Altitude (AMSL)\n0,2.4\n", 1, "no height above the seabed"),
        ("time,distance_m\n0,1.5\n", 1, "--altitude-column"),
        ("time,lat,lon,alt,hdop\n0,38.1,-76.2,2.4,1\n", 1, "GPS log"),
        ("time,altitude,confidence\n0,0.5,0\n", 1, "no confident reading"),
        ("time,altitude\n0,0.5\n", 2, "'video' column"),
    ],
)
def test_unclear_logs_are_refused(read, text, dives, message):
    with pytest.raises(UserError, match=message):
        read(text, *map(video, "ab"[:dives]))


def test_a_column_can_be_named(read):
    text = "time,GPS Altitude,Stand-off (cm)\n0,2.4,62\n"
    assert read(text, column="stand-off (cm)").at(0) == approx(0.62)
    with pytest.raises(UserError, match="no readings under 'height'"):
        read(text, column="height")


def test_positions_follow_the_video_and_skip_a_lost_fix(tmp_path):
    rows = "10:00:00,38.1,-76.1", "10:00:05,38.2,-76.2", "10:00:06,0,0", "10:00:07,38.3° N,76.3 W", "10:00:30,39,-77"
    (tmp_path / "log.csv").write_text("time,Lat,Lon\n" + "\n".join(rows), encoding="utf-8")
    assert read_track(tmp_path / "log.csv", video(), 36005, 1) == [(0, 38.2, -76.2), (2, 38.3, -76.3)]


def test_photos_bring_their_times_and_positions(read, tmp_path):
    for number, second in enumerate((10, 12, 40)):
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2024:06:01 08:00:{second}"
        exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "N", 2: (38, 30, 0), 3: "W", 4: (76, 15, 36)} if number else {})
        Image.new("RGB", (8, 8)).save(tmp_path / f"{number}.jpg", exif=exif)
    photos, text = Photos("site", {str(n): tmp_path / f"{n}.jpg" for n in range(3)}), "time,alt\n100,0.5\n104,0.9\n"
    assert [read(text, photos, start=100).at(number) for number in range(3)] == [0.5, approx(0.7), None]
    assert read_track(None, photos, None, 1) == [(1, 38.5, -76.26), (2, 38.5, -76.26)]
    with pytest.raises(UserError, match="log's time at the first photo"):
        read(text, photos)


NOON = 1717243200


def telemetry_log():
    """A downward Ping that loses the bottom once, the autopilot's echo of it, and a sonar that looks ahead."""
    vehicle, ping = (ardupilotmega.MAVLink(None, 1, component) for component in (1, 194))
    packets = []
    for second, (cm, quality) in enumerate([(50, 100), (430, 1), (70, 98), (70, 98)]):
        for sender, message in (
            (vehicle, vehicle.heartbeat_encode(12, 3, 0, 0, 4)),
            (vehicle, vehicle.global_position_int_encode(0, 381000000 + second, -762000000, 2400, 1300, 0, 0, 0, 0)),
            (vehicle, vehicle.rangefinder_encode(cm / 100, 0)),
            (ping, ping.distance_sensor_encode(0, 20, 5000, cm, 1, 1, 25, 0, signal_quality=quality)),
            (ping, ping.distance_sensor_encode(0, 20, 5000, 300, 1, 2, 0, 0, signal_quality=100)),
        ):
            packets.append(struct.pack(">Q", (NOON + second) * 10**6) + message.pack(sender))
    return b"".join(packets)


def dataflash_log():
    def declared(number, name, fields, names, layout):
        return b"\xa3\x95\x80" + struct.pack("<BB4s16s64s", number, 3 + struct.calcsize(layout), name, fields, names)

    parts = [
        declared(128, b"FMT", b"BBnNZ", b"Type,Length,Name,Format,Columns", "<BB4s16s64s"),
        declared(1, b"RFND", b"QBfBBb", b"TimeUS,Instance,Dist,Stat,Orient,Quality", "<QBfBBb"),
        declared(2, b"POS", b"QLLf", b"TimeUS,Lat,Lng,Alt", "<Qiif"),
    ]
    for second, (metres, status) in enumerate([(0.5, 4), (4.3, 1), (0.7, 4), (0.7, 4)]):
        parts.append(b"\xa3\x95\x01" + struct.pack("<QBfBBb", (60 + second) * 10**6, 0, metres, status, 25, -1))
        parts.append(b"\xa3\x95\x02" + struct.pack("<Qiif", (60 + second) * 10**6, 381000000 + second, -762000000, 2))
    return b"".join(parts)


@pytest.mark.parametrize(("name", "make", "start"), [("a.tlog", telemetry_log, 43200), ("a.BIN", dataflash_log, 60)])
def test_mavlink_gives_the_downward_rangefinder_and_positions(tmp_path, name, make, start):
    (tmp_path / name).write_bytes(make())
    log = read_altitudes(tmp_path / name, video(), start, 1)
    assert (log.at(1), log.dropped) == (approx(0.6), 1)
    assert read_track(tmp_path / name, video(), start, 1)[2] == (2, approx(38.1000002, abs=1e-8), -76.2)


@pytest.mark.parametrize(
    ("name", "whole"),
    [
        ("a.tlog", telemetry_log()),
        ("a.bin", dataflash_log()),
        ("a.csv", b"time,alt_m,confidence,lat,lon\n12:00:00,0.5,99,38.1,-76.2\n12:00:02,0.7,99,38.1,-76.2\n"),
    ],
    ids=["tlog", "bin", "csv"],
)
def test_a_damaged_log_is_read_or_refused(tmp_path, name, whole):
    for seed in range(80):
        chance, damaged = random.Random(seed), bytearray(whole)
        for _ in range(chance.randrange(4)):
            damaged[chance.randrange(len(whole))] = chance.choice([chance.randrange(256), *b",.:\n-e0"])
        (path := tmp_path / f"{seed}{name}").write_bytes(damaged[: chance.choice([None, chance.randrange(len(whole))])])
        start = 60 if name == "a.bin" else 43200
        with suppress(UserError):
            assert all(0 < metres < math.inf for metres in read_altitudes(path, video(), start, 1).metres)
        with suppress(UserError):
            assert np.isfinite(read_track(path, video(), start, 1)).all()


def test_real_logs(real_data):
    logs, minute = real_data / "footage/logs", video(seconds=60)
    ping = read_altitudes(logs / "ping-sonar.csv", minute, 10 * 3600, 1)
    assert ping.column == "distance_[mm]" and 0.7 < ping.at(30) < 1.6
    with pytest.raises(UserError, match="lost the bottom"):
        read_altitudes(logs / "ping-sonar.csv", video(seconds=10), 9 * 3600 + 58 * 60 + 30, 1)
    start = 13 * 3600 + 50 * 60 + 40
    transect = read_altitudes(logs / "transect.csv", minute, start, 1)
    assert (transect.column, transect.at(0)) == ("avg_dist", approx(0.933, abs=0.001))
    for name, start, latitude in (("qgroundcontrol.csv", 35761, 47.6197), ("ardusub.tlog", 1683220600, 48.386)):
        with pytest.raises(UserError, match="no height above the seabed"):
            read_altitudes(logs / name, minute, start, 1)
        assert read_track(logs / name, minute, start, 1)[30][1] == approx(latitude, abs=0.001)
