"""The survey's charts."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..footage import at_most

_SEA, _SOFT, _AMBER = "#0b6673", "#52666d", "#d99a00"


def size_chart(sizes: dict[str, Any]) -> Figure:
    figure, axes = _chart(6.4, 3.4)
    step, shares = sizes["bin_mm"], 100 * np.array(sizes["bin_shares"])
    axes.bar(np.arange(len(shares)) * step, shares, step, align="edge", color=_SEA, edgecolor="white")
    for size_class in sizes["classes"][1:]:
        axes.axvline(size_class["from_mm"], color=_SOFT, linestyle=":")
    axes.set(xlabel="shell height (mm)", ylabel="share of the oysters (%)", xlim=(0, None))
    return figure


def interval_chart(
    names: Sequence[str], estimates: Sequence[Mapping[str, Any]], label: str, lines: Mapping[str, float]
) -> Figure:
    """A dot and a bar for each name. A bar that would squeeze the others runs off the chart."""
    figure, axes = _chart(11.6, 1.1 + 0.3 * len(names))
    values = [*(one["value"] for one in estimates), *lines.values()]
    ends = [one[end] for one in estimates for end in ("low", "high") if one[end] is not None]
    reach = 3 * max(*map(abs, values), 1)
    left, right = max(min(0, *values, *ends), -reach), min(max(1, *values, *ends), reach)
    for row, one in enumerate(estimates):
        if one["low"] is not None:
            axes.plot([one["low"], one["high"]], [row, row], color=_SEA, linewidth=3, alpha=0.45, solid_capstyle="butt")
        axes.plot(one["value"], row, "o", color=_SEA, clip_on=False)
    for name, line in lines.items():
        axes.axvline(line, color=_AMBER, linewidth=1.2, zorder=0)
        axes.text(line, 1.01, name, transform=axes.get_xaxis_transform(), ha="center", va="bottom", color=_SOFT)
    axes.set_yticks(
        range(len(names)), [name if len(name) <= 48 else f"…{name[-47:]}" for name in names], parse_math=False
    )
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    margin = (right - left) / 30
    axes.set(xlabel=label, xlim=(left and left - margin, right + margin), ylim=(len(names) - 0.4, -0.6))
    return figure


def agreement_chart(found: Sequence[int], reviewed: Sequence[int]) -> Figure:
    figure, axes = _chart(6.4, 3.6)
    pairs, repeats = np.unique([found, reviewed], axis=1, return_counts=True)
    axes.axline((0, 0), slope=1, color=_SOFT, linestyle=":", zorder=0)
    axes.scatter(pairs[0], pairs[1], 24 * np.sqrt(repeats), _SEA, alpha=0.7, linewidths=0, clip_on=False)
    limits = 0, pairs.max() + 1
    axes.set(xlabel="the model's count in a plot", ylabel="the reviewed count", xlim=limits, ylim=limits)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    return figure


def density_map(
    mosaic: np.ndarray, density: np.ndarray, places: np.ndarray, metres: float, highest: float, label: str
) -> np.ndarray:
    """The mosaic in grey under the density in colour, with a dot on each oyster. `metres` is a pixel's size."""
    height, width = np.array(mosaic.shape[:2]) * metres
    figure, axes = _chart(11.6, min(10.8 * height / width, 7) + 1.4)
    extent = 0, width, 0, height
    axes.imshow(cv2.cvtColor(at_most(mosaic, 1400), cv2.COLOR_RGB2GRAY), "gray", vmin=0, vmax=255, extent=extent)
    colours = axes.imshow(density, "viridis", vmin=0, vmax=highest, alpha=0.6, extent=extent, interpolation="bilinear")
    axes.scatter(places.real * metres, height - places.imag * metres, 8, "white", edgecolors="black", linewidths=0.4)
    axes.set(xlabel="m", ylabel="m", xlim=extent[:2], ylim=extent[2:])
    figure.colorbar(colours, label=label, location="bottom", shrink=0.4, aspect=30, fraction=0.3, extend="max")
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]


def _chart(width: float, height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), dpi=130, layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes
