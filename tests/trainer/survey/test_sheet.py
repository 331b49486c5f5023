import datetime
import random
from contextlib import suppress

import openpyxl
import pytest
from pytest import approx

from oysterforge.shared.errors import UserError
from oysterforge.trainer.survey.sheet import read_sheet

PLACE = {"reef": "North bar", "transect": "1", "date": "2025-06-13", "latitude": 38.7125, "longitude": -76.305}
PLACE |= {"frame_width": 0.5, "start": 90}
CLEAN = "file,reef,transect,date,latitude,longitude,frame_width,start\n"
CLEAN += "v/a.mp4,North bar,1,2025-06-13,38.7125,-76.305,0.5,90"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "sheet.csv").write_text(text, encoding="utf-8")
        return read_sheet(tmp_path / "sheet.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffDives 2025\n\nVideo;Reef name;Transect no.;Date;Lat;Lon;Frame width (cm);Start (s);Diver\n;;;;;;;;\n"
        "v\\a.mp4; North  bar ;1;13.06.2025;38,7125;−76,305;50;1:30;Ö\n",
        "File,Reef,Transect,Date,Position,frame-width,start\n"
        'v/a.mp4,North bar,1,6/13/25,"38.7125, -76.305",500 mm,0:01:30',
        "path\treef\ttransect\tdate\tposition\tframe_width\tstart\ttilt\n"
        "v/a.mp4\tNorth bar\t1\t13 June 2025\t38°42'45\"N 76°18.3'W\t.5\t90\tn/a",
        "file,reef,transect,date,Latitude (N),Longitude (W),frame_width,start\n"
        "v/a.mp4,North bar,1.0,2025-06-13 00:00:00,3.87125E+01,76 18.3,0.5m,90.0",
    ],
)
def test_sheets_as_people_keep_them(read, tmp_path, text):
    (row,) = read(text)
    assert row.source == tmp_path / "v/a.mp4" and row.options == approx(PLACE)


def test_a_workbook_with_a_title_merged_cells_and_typed_times(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet()
    sheet.append(["Dives 2025"])
    sheet.append(CLEAN.splitlines()[0].split(","))
    for name in "ab":
        sheet.append([f"{name}.mp4", "North bar", 1.0, datetime.date(2025, 6, 13), 38.7125, -76.305, 0.5])
        sheet.cell(sheet.max_row, 8, datetime.time(1, 30)).number_format = "h:mm"
    sheet.merge_cells("B3:B4")
    workbook.save(tmp_path / "sheet.xlsx")
    assert [row.options for row in read_sheet(tmp_path / "sheet.xlsx")] == [PLACE, PLACE]


def test_camera_options_paths_and_spellings(read, tmp_path):
    first, second = read(
        "file,reef,date,altitude,lens,fov_in,separate,two_points\n"
        "a.mp4,North Bar,01/06/2025,logs/a.csv,gopro-wide,Air,,\n"
        "b,north bar,13/06/2025,,lens.json,,yes,1 2 30 40 0.5 1:00"
    )
    common = {"reef": "North Bar", "date": "2025-06-01", "telemetry": str(tmp_path / "logs/a.csv")}
    assert first.options == common | {"lens": "gopro-wide", "fov_in": "air"}
    assert (second.options["reef"], second.options["lens"]) == ("North Bar", str(tmp_path / "lens.json"))
    assert second.options["separate"] is True and second.options["two_points"] == [1, 2, 30, 40, 0.5, 60]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("reef,transect\nA,1", "the column 'file'"),
        ("file,date\na,01/06/2025", "2025-01-06 or 2025-06-01"),
        ("file,date\na,June 2025", "cannot be read"),
        ("file,frame_widht\na,0.5", "meant to be 'frame_width'"),
        ("file,frame_width\na,50", "row of a: --frame-width must be from"),
        ("file,frame_width\na,0,5", "more cells"),
        ("file,frame_width,altitude\na,0.5,1", "not allowed with"),
        ("file,reef\na,North\nb,", "'reef' is empty"),
        ("file,reef\na,North\n,South", "'file' is empty"),
        ("file,latitude\na,38.7", "both a latitude and a longitude"),
        ("file,lat,latitude\na,1,2", "Remove or rename"),
        ('file,position\na,"38,7"', "cannot be read"),
    ],
)
def test_unclear_sheets_are_refused(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_damaged_sheets_are_read_or_refused(tmp_path):
    dice, workbook = random.Random(0), openpyxl.Workbook()
    for line in CLEAN.splitlines():
        workbook.active.append(line.split(","))
    workbook.save(tmp_path / "clean.xlsx")
    for suffix, clean, trials in (("csv", CLEAN.encode(), 400), ("xlsx", (tmp_path / "clean.xlsx").read_bytes(), 60)):
        read = 0
        for _ in range(trials):
            damaged = bytearray(clean)
            for _ in range(dice.randint(1, 3)):
                damaged[dice.randrange(len(damaged))] = dice.choice(b'0123456789,.:;-"/ \n\0e\xff')
            (path := tmp_path / f"damaged.{suffix}").write_bytes(damaged)
            with suppress(UserError):
                read += bool(read_sheet(path))
        assert 0 < read < trials
