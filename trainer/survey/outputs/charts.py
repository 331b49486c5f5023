"""The survey's charts."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..footage import at_most

_SEA, _SOFT = "#0b6673", "#52666d"


def size_chart(sizes: dict[str, Any]) -> Figure:
    figure, axes = _chart(6.4, 3.4)
    step = sizes["bin_mm"]
    axes.bar(np.arange(len(sizes["bins"])) * step, sizes["bins"], step, align="edge", color=_SEA, edgecolor="white")
    for size_class in sizes["classes"][1:]:
        axes.axvline(size_class["from_mm"], color=_SOFT, linestyle=":")
    axes.set(xlabel="shell height (mm)", ylabel="oysters measured", xlim=(0, None))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def patch_chart(areas: np.ndarray, densities: np.ndarray, thresholds: Sequence[float]) -> Figure:
    figure, axes = _chart(11.6, 2.4)
    axes.stairs(densities, np.cumsum([0, *areas]), fill=True, color=_SEA)
    for threshold in thresholds:
        axes.axhline(threshold, color="#d99a00", linewidth=1.2)
    axes.set(xlabel="seabed surveyed, in order (m²)", ylabel="oysters per m²", xlim=(0, areas.sum()))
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
