"""Working the app's editor in a browser, with points given in the picture's own pixels."""

import numpy as np
from playwright.sync_api import expect

_ON_SCREEN = """([x, y]) => {
    const point = new DOMPoint(x, y).matrixTransform(document.querySelector(".overlay > g").getScreenCTM());
    return [point.x, point.y];
}"""


def on_screen(page, point):
    return page.evaluate(_ON_SCREEN, [float(value) for value in point])


def point_at(page, point):
    page.mouse.move(*on_screen(page, point))


def click(page, point):
    page.mouse.click(*on_screen(page, point))


def drag(page, *points):
    point_at(page, points[0])
    page.mouse.down()
    for point in points[1:]:
        point_at(page, point)
    page.mouse.up()


def shown_plot(page, other_than=None):
    """The id of the plot on screen, once there is one."""
    viewport = page.locator(f".viewport[data-plot]:not([data-plot='{other_than}'])")
    expect(viewport).to_be_visible()
    expect(page.locator(".cover")).to_be_hidden()
    return int(viewport.get_attribute("data-plot"))


def settle(page):
    """Waits until every edit is stored."""
    expect(page.locator(".saved")).to_have_attribute("data-saved", "true")


def middle(oyster):
    corners = np.concatenate(oyster.outline)
    return (corners.min(axis=0) + corners.max(axis=0)) / 2
