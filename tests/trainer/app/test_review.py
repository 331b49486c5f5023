"""The editor in Chromium, on a survey. What is stored is read back through the library."""

import csv
import io
import zipfile

import cv2
import numpy as np
import pytest
import shapely
from app_page import click, drag, middle, on_screen, point_at, settle, shown_plot
from painted_reef import SHELL
from playwright.sync_api import expect

from oysterforge.trainer.app.pictures import decoded
from oysterforge.trainer.survey.review.session import Review

RIGHT, DOWN = np.eye(2)


@pytest.fixture
def review(site):
    with Review(site) as review:
        yield review


@pytest.fixture
def page(serve, visit, site):
    return visit(serve(site))


@pytest.fixture
def stored(page, review):
    """The oysters that count in a plot, by id, once the page has stored its edits."""

    def stored(plot):
        settle(page)
        return {oyster.id: oyster for oyster in review.plot(plot).oysters if oyster.is_inside}

    return stored


def missed_in(review, plot):
    """The middles of the blue shells."""
    picture = decoded(review.picture(plot)).astype(int)
    _, _, sizes, centres = cv2.connectedComponentsWithStats((picture[..., 2] - picture[..., 1] > 35).view(np.uint8))
    region = review.store.region(plot)
    return [
        at
        for at, size in zip(centres[1:], sizes[1:, 4], strict=True)
        if size > 500 and region.contains(shapely.Point(at))
    ]


def whole(oysters):
    return [oyster for oyster in oysters.values() if oyster.length_mm]


def test_clicks_drags_and_keys_correct_a_plot_and_can_be_undone(page, review, stored):
    plot = shown_plot(page)
    start = stored(plot)
    first, second, third = whole(start)[:3]
    click(page, middle(first))
    assert stored(plot).keys() == start.keys() - {first.id}
    drag(page, middle(second), middle(third))
    assert not stored(plot).keys() & {second.id, third.id}
    page.keyboard.press("Control+z")
    page.keyboard.press("z")
    assert stored(plot) == start
    page.keyboard.press("y")
    assert first.id not in stored(plot)

    click(page, middle(first))
    [added] = [oyster for id, oyster in stored(plot).items() if id < 0]
    assert added.state == "live" and added.length_mm == pytest.approx(55, abs=3)
    page.keyboard.press("n")
    assert stored(plot)[added.id].length_mm == pytest.approx(65, abs=3)
    page.keyboard.press("n")
    assert np.shape(stored(plot)[added.id].outline) == (1, 1, 2)
    page.keyboard.press("n")
    assert stored(plot)[added.id] == added
    for key, state in zip("2341", ["box", "shell", "unsure", "live"], strict=True):
        point_at(page, middle(second))
        page.keyboard.press(key)
        assert stored(plot)[second.id].state == state

    page.mouse.dblclick(*on_screen(page, missed_in(review, plot)[0]), delay=50)
    assert len(stored(plot)) == len(start) + 1


def test_outlines_are_split_merged_redrawn_and_measured(page, stored):
    plot = shown_plot(page)
    start = stored(plot)
    oyster = whole(start)[0]
    at = middle(oyster)
    page.keyboard.press("s")
    drag(page, at - 13 * DOWN, at + 13 * DOWN)
    halves = [one for id, one in stored(plot).items() if id not in start or id == oyster.id]
    assert [one.shape.area / oyster.shape.area for one in halves] == pytest.approx([0.5, 0.5], abs=0.08)
    page.keyboard.press("m")
    drag(page, *map(middle, halves))
    [merged] = [one for id, one in stored(plot).items() if id not in start or id == oyster.id]
    assert len(merged.outline) == 1 and merged.shape.area == pytest.approx(oyster.shape.area, rel=0.05)
    drag(page, at, at + 9 * RIGHT)
    expect(page.locator(".remark")).to_contain_text("Nothing was merged")

    page.keyboard.press("d")
    drag(page, *(at + corner for corner in [(-20, -15), (20, -15), (20, 15), (-20, 15)]))
    assert len(stored(plot)) == len(start) and stored(plot)[merged.id].shape.area == pytest.approx(1200, rel=0.05)
    page.keyboard.press("l")
    drag(page, at - 16 * RIGHT, at + 16 * RIGHT)
    assert stored(plot)[merged.id].length_mm == pytest.approx(40, abs=1.5)
    expect(page.locator(".measure text")).to_have_text("40 mm")


def test_the_keyboard_alone_removes_and_adds(page, stored):
    plot = shown_plot(page)
    start = stored(plot)
    page.keyboard.press("k")
    page.keyboard.press("k")
    page.keyboard.press("Delete")
    [removed] = start.keys() - stored(plot).keys()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Space")
    [added] = [oyster for id, oyster in stored(plot).items() if id < 0]
    assert np.hypot(*(middle(added) - middle(start[removed]))) < SHELL / 10
    page.keyboard.down("Space")
    page.keyboard.press("ArrowLeft")
    page.keyboard.up("Space")
    assert added.id not in stored(plot)


def test_a_tablet_needs_no_keys(serve, visit, site, review):
    page = visit(serve(site), viewport={"width": 820, "height": 1180}, has_touch=True, is_mobile=True)
    plot = shown_plot(page)
    first, second = [oyster for oyster in review.plot(plot).oysters if oyster.is_inside and oyster.length_mm][:2]
    page.touchscreen.tap(*on_screen(page, middle(first)))
    page.get_by_role("button", name="Box").tap()
    page.touchscreen.tap(*on_screen(page, middle(second)))
    page.get_by_role("button", name="Reviewed, next").tap()
    shown_plot(page, other_than=plot)
    states = {oyster.id: oyster.state for oyster in review.plot(plot).oysters}
    assert (first.id in states, states[second.id], review.plot(plot).status) == (False, "box", "reviewed")
    assert page.evaluate("document.documentElement.scrollWidth") == 820


def test_the_view_zooms_hides_clears_and_steps_through_frames(page, stored):
    plot = shown_plot(page)
    start = stored(plot)
    at = middle(whole(start)[0])
    before = on_screen(page, at), on_screen(page, at + 10)
    point_at(page, at)
    page.keyboard.press("+")
    assert on_screen(page, at) == pytest.approx(before[0], abs=1) and on_screen(page, at + 10)[0] > before[1][0] + 2
    page.keyboard.press("Shift+ArrowRight")
    assert on_screen(page, at)[0] < before[0][0] - 30
    page.keyboard.press("0")
    assert on_screen(page, at + 10) == pytest.approx(before[1])

    page.keyboard.down("h")
    expect(page.locator(".oyster").first).to_be_hidden()
    page.keyboard.up("h")
    expect(page.locator(".oyster").first).to_be_visible()
    page.keyboard.press("c")
    expect(page.locator(".pictures img[src*='clear=true']")).to_have_css("opacity", "1")
    page.keyboard.press("," if plot > 1 else ".")
    expect(page.locator(".pictures img[src*='step=']")).to_have_count(2)
    click(page, at)
    expect(page.locator(".pictures img[src*='step=']")).to_have_count(0)
    assert stored(plot) == start
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Next outline")


def test_a_whole_review_gives_the_true_count_and_its_files(page, review):
    plot = shown_plot(page)
    page.keyboard.press("u")
    shown_plot(page, other_than=plot)
    assert review.plot(plot).status == "unreadable"
    page.keyboard.press("z")
    settle(page)
    assert (shown_plot(page), review.plot(plot).status) == (plot, "open")

    added = 0
    for left in reversed(range(len(review.plots()))):
        for point in missed_in(review, plot):
            click(page, point)
            added += 1
        page.keyboard.press("Enter")
        plot = shown_plot(page, other_than=plot) if left else None
    expect(page.locator(".cover")).to_contain_text("Every plot is reviewed")
    found, standing = sum(row.found for row in review.plots()), review.estimate()
    assert added > found / 3 and standing.oysters == pytest.approx(found + added, abs=2)
    expect(page.locator(".estimate")).to_contain_text(f"{standing.live.value:.0f} per m²Counted in full")

    page.locator(".cover").get_by_text("Finish").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="oysters.csv").click()
    rows = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
    assert len(rows) >= standing.oysters
    with page.expect_download() as download:
        page.get_by_role("link", name="Download all").click()
    assert {"report.html", "dives.csv", "survey.geojson"} <= set(zipfile.ZipFile(download.value.path()).namelist())


def test_the_gallery_rejects_and_every_list_opens_the_frame(page, review):
    page.get_by_role("link", name="Gallery").click()
    total, (largest, second) = review.oysters(limit=2, descending=True)
    cards = page.locator(".oyster-card")
    expect(cards).to_have_count(total)
    for card, key in ((cards.nth(0), "x"), (cards.nth(1), "l")):
        card.hover()
        page.keyboard.press(key)
        expect(card.get_by_role("button", name="Undo")).to_be_enabled()
    assert largest.id not in {oyster.id for oyster in review.plot(largest.plot).oysters}
    assert [one.length_mm for one in review.plot(second.plot).oysters if one.id == second.id] == [None]
    cards.nth(0).get_by_role("button", name="Undo").click()
    expect(page.locator(".rejected")).to_have_count(1)
    assert review.oysters(limit=1, descending=True) == (total - 1, [largest])

    def opens_largest():
        assert shown_plot(page) == largest.plot
        expect(page.locator(".measure text")).to_have_text(f"{largest.length_mm + 0.01:.0f} mm")

    cards.nth(0).get_by_role("link").click()
    opens_largest()
    page.get_by_role("link", name="Table").click()
    page.locator("tbody tr").first.click()
    opens_largest()
    page.get_by_role("link", name="Mosaic").click()
    expect(page.locator(".dots")).to_be_visible()
    click(page, review.locate(largest.plot, largest.id)[1:])
    opens_largest()
