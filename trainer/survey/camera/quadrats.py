"""The inner corners of the quadrat in each photo: found, or clicked where it was not."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from ....shared.errors import UserError
from ....shared.files import write_json
from ...data.images import write_image
from ...data.pixels import Size
from ...data.text import read_document
from ...labels.annotation import parsing
from ..footage import Footage, Shot
from ..options import DiveOptions
from ..store.dives import Corners, DiveStore
from .geometry import as_complex, pairs
from .lenses import ideal_lens
from .quadrat_finding import clockwise, locate, unevenness
from .rectifier import Camera

_PHOTO_SIDE = 1024
_LINEARITIES = 0.8, 0.6, 0.4, 0.2, 0, -0.25, 1.25, 1.5, 1.9  # Of lenses that bow the bars outwards, then inwards.
_SOME_WIDE_LENS = 100  # Degrees. The corners make the field of view needless.
_TRIED, _WELL_TRACED, _BETTER = 3, 0.9, 0.03
_MOST_UNEVEN = 1.3  # For clicks.


def find_quadrat(picture: np.ndarray, camera: Camera | None = None, size: Size | None = None) -> Corners | None:
    """The four inner corners in pixels, of the RGB picture or of one of `size`. None unless they are beyond doubt."""
    found = locate(picture, camera or Camera())
    return found and (found.corners * (size or picture.shape[:2])[::-1]).round(2).tolist()


def corners_in(shot: Shot, camera: Camera) -> Corners | None:
    return find_quadrat(shot.rgb(longest_side=_PHOTO_SIDE), camera, shot.size)


def straightening(camera: Camera, options: DiveOptions, footage: Footage) -> Camera:
    """Of the cameras that the options leave open, the one in which the first photos' bars are straightest."""
    if options.fisheye or options.distortion is not None or (options.lens and options.fov_in):
        return camera
    shots = list(islice(footage.samples(), _TRIED))
    pictures = [shot.rgb(longest_side=_PHOTO_SIDE) for shot in shots]

    def traced(camera: Camera) -> list[float]:
        return [found.traced if (found := locate(picture, camera)) else 0 for picture in pictures]

    if np.median(usual := traced(camera)) > _WELL_TRACED:
        return camera
    if options.lens:
        others = [replace(camera, behind_flat_port=not camera.behind_flat_port)]
    else:
        lenses = (ideal_lens(shots[0].size, _SOME_WIDE_LENS, linearity) for linearity in _LINEARITIES)
        others = [Camera(ignore=camera.ignore, lens=lens) for lens in lenses]
    scores = [np.mean(traced(other)) for other in others]
    return others[int(np.argmax(scores))] if max(scores) > np.mean(usual) + _BETTER else camera


def checked_corners(clicks: Sequence[Sequence[float]], shot: Shot) -> Corners:
    """In order, whichever they were clicked in."""
    advice = "Click the four inner corners of a square frame that lies wholly in the photo."
    points, size = np.array(clicks, float), np.array(shot.size[::-1])
    if points.shape != (4, 2) or not np.all(np.abs(points / size - 0.5) < 0.51):
        raise UserError(f"The quadrat in {shot.name} needs four corners within its {shot.size} pixels. {advice}")
    corners, side = clockwise(as_complex(points)), np.sqrt(size.prod())
    outline = pairs(corners).astype(np.float32)
    is_plausible = cv2.isContourConvex(outline) and cv2.contourArea(outline) > (side / 20) ** 2
    if not is_plausible or unevenness((corners - complex(*size / 2)) / side) > _MOST_UNEVEN:
        raise UserError(f"The corners in {shot.name} are not those of a square. {advice}")
    return pairs(corners).round(2).tolist()


def export_waiting(store: DiveStore, footage: Footage, folder: Path) -> list[str]:
    """Write the photos that wait for their corners as LabelMe opens them, and return their names."""
    waiting = {name for name, corners in store.quadrats().items() if corners is None}
    shots = [shot for run in footage.runs(after=-1) for shot in run if shot.name in waiting] if waiting else []
    for shot in shots:
        if not (labels := folder / f"{shot.name}.json").exists():
            write_image(photo := folder / f"{shot.name}.jpg", shot.rgb(longest_side=None))
            size = {"imageHeight": shot.size.height, "imageWidth": shot.size.width}
            document = {"version": "5.0.0", "flags": {}, "shapes": [], "imagePath": photo.name, "imageData": None}
            write_json(labels, document | size)
    return [shot.name for shot in shots]


def read_clicked(folder: Path) -> dict[str, Corners]:
    """Corners by photo, from one polygon or four points in each LabelMe file."""
    return {path.stem: points for path in sorted(folder.glob("[!.]*.json")) if (points := _points_in(path))}


def _points_in(path: Path) -> Corners:
    with parsing(path, "LabelMe"):
        shapes: Iterable[dict[str, Corners]] = read_document(path)["shapes"]
        points = [[float(x), float(y)] for shape in shapes for x, y in shape["points"]]
    if len(points) not in (0, 4):
        raise UserError(f"{path} has {len(points)} points. Mark the quadrat's four inner corners, and nothing else.")
    return points
