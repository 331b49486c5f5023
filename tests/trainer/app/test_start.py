"""From the start page to a counted survey, and labelling, in Chromium."""

import sys

import pytest
from app_page import click, drag, middle, settle, shown_plot
from painted_reef import HEIGHT, WIDTH, write_photos, write_video
from playwright.sync_api import expect

from oysterforge.trainer.data.images import read_image
from oysterforge.trainer.data.names import safe_name
from oysterforge.trainer.labelling.session import Labelling
from oysterforge.trainer.labels.labelled import read_labelled
from oysterforge.trainer.survey.review.session import Review

MARKUP = "<img src=x onerror=alert(1)> & 'é'" if sys.platform != "win32" else "&amp; 'é'"


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def browse_to(page, folder):
    box = page.get_by_role("dialog").get_by_label("Folder", exact=True)
    expect(box).not_to_have_value("")
    box.fill(str(folder))
    box.press("Enter")


def save_as(page, folder):
    press(page, "Run")
    page.locator("button.folder").click()
    browse_to(page, folder.parent)
    expect(page.get_by_role("dialog")).to_contain_text(next(path.name for path in folder.parent.iterdir()))
    press(page, "Save here")
    page.get_by_label("Name of the survey").fill(folder.name)


def test_a_video_becomes_a_survey_without_a_terminal(serve, visit, tmp_path):
    write_video(tmp_path / "card" / f"{MARKUP}.mp4")
    page = visit(serve())
    press(page, "New survey")
    press(page, "Choose footage")
    browse_to(page, tmp_path / "nowhere")
    expect(page.get_by_role("dialog")).to_contain_text("cannot be opened")
    browse_to(page, tmp_path / "card")
    page.get_by_text(f"{MARKUP}.mp4").click()
    press(page, "Add 1 video")
    page.get_by_label("Reef").fill(MARKUP)
    page.get_by_label("Transect").fill("3")
    page.get_by_label("Place in the footage").fill("1")
    press(page, "Start here")
    page.reload()
    expect(page.get_by_label("Reef")).to_have_value(MARKUP)

    save_as(page, tmp_path / "site")
    press(page, "Count the oysters")
    expect(page.locator(".next-step")).to_have_text("Click two points on the picture.")
    click(page, (40, 180))
    click(page, (440, 180))
    page.get_by_label("Distance between them").fill("5000")
    expect(page.locator(".callout")).to_contain_text("“Two points on a tape” needs")
    page.get_by_label("Distance between them").fill("50")
    expect(page.locator(".next-step")).to_contain_text("about 60 cm wide")
    lengths = [page.locator(f".gauge .{part}").first.bounding_box()["width"] for part in ("shell", "bar")]
    assert page.locator(".gauge text").all_text_contents() == ["An oyster of 76 mm", "10 cm"]
    assert lengths[0] / lengths[1] == pytest.approx(0.76, abs=0.1)
    press(page, "Next")
    drag(page, (0, 345), (WIDTH, 345))
    press(page, "Next")
    press(page, "Count the oysters")
    press(page, "Cancel")
    press(page, "Resume")
    shown_plot(page)

    with Review(tmp_path / "site") as review:
        [dive] = review.dives()
        assert (dive.options.reef, dive.options.transect, dive.options.start) == (MARKUP, "3", 1)
        assert read_image(dive.options.ignore)[[0, -20], 500, 0].tolist() == [0, 255]
        assert review.oysters(offset=5, limit=1)[1][0].length_mm == pytest.approx(55, abs=3)
    page.get_by_role("link", name="oysterforge").click()
    page.locator(".recent").get_by_text("site", exact=True).click()
    shown_plot(page)


def test_photos_without_a_visible_quadrat_wait_for_four_clicks(serve, visit, tmp_path):
    corners = [(90, 30), (390, 330), (390, 30), (90, 330)]
    page = visit(f"{serve()}#/new")
    for name, count, button in (("east", 2, "Choose footage"), ("west", 1, "Add more footage")):
        press(page, button)
        browse_to(page, write_photos(tmp_path / "photos" / name, count, seed=10 * count))
        press(page, f"Add {count} photo")
        expect(page.locator("aside h2")).to_have_text(name)
    press(page, "Scale")
    page.get_by_label("Its inner side").fill("37.5")
    expect(page.locator(".outcome")).to_contain_text("No quadrat was found")
    for corner in corners:
        click(page, corner)
    expect(page.locator(".next-step")).to_contain_text("about 60 cm wide")
    press(page, "Use for the other dives too")
    save_as(page, tmp_path / "site")
    press(page, "Count the oysters")

    expect(page.locator("aside")).to_contain_text("It was not found in 2 photos")
    for corner in corners:
        click(page, corner)
    press(page, "Count 1 quadrat")
    expect(page.locator("aside")).to_contain_text("It was not found in 1 photo")
    press(page, "Leave them out")
    shown_plot(page)
    with Review(tmp_path / "site") as review:
        areas = [sum(plot.area for plot in review.plots(dive)) for dive in ("east", "west")]
    assert areas == pytest.approx([0.375**2] * 2, rel=0.02)


def test_pictures_become_training_data(serve, visit, photos):
    (photos / "0.jpg").rename(photos / f"{MARKUP}.jpg")
    (photos / "1.jpg").write_bytes((photos / "1.jpg").read_bytes()[:200] + bytes(100))
    page, before = visit(serve()), {path: path.read_bytes() for path in photos.iterdir()}
    press(page, "Label pictures")
    browse_to(page, photos)
    expect(page.get_by_role("dialog")).to_contain_text("4 photos")
    press(page, "Label this folder")
    picture, names = None, set()
    for _ in range(3):
        picture = shown_plot(page, other_than=picture)
        names.add(page.locator(".caption b").text_content())
        with Labelling(photos) as labelling:
            first = labelling.picture(picture).oysters[0]
        click(page, middle(first))
        click(page, (60, 50))
        settle(page)
        page.keyboard.press("2")
        page.keyboard.press("Enter")
    expect(page.locator(".cover")).to_contain_text("1.jpg")
    press(page, "Leave it out")
    page.locator(".cover").get_by_text("Finish").click()
    expect(page.locator(".finish")).to_contain_text("3 of 4 pictures labelled")
    assert safe_name(MARKUP) in names and {path: path.read_bytes() for path in photos.iterdir()} == before

    data = read_labelled(photos.with_name("photos-reviewed"))
    assert len(data) == 3
    for labels in (sample.load_labels() for sample in data):
        assert labels.instances.shape == (HEIGHT, WIDTH) and len(labels.classes) == 13
        assert labels.classes[labels.instances[50, 60]] == "gaping"
