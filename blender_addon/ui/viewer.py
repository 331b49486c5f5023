"""A frame and its labels in the Image Editor: of a preview, of a dataset or of a folder of predictions."""

from dataclasses import dataclass, field
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Area, Image, SpaceImageEditor, Window
from mathutils import Vector

from ...shared.dataset import DatasetFolder
from ...shared.errors import UserError
from ...shared.files import read_json
from ...shared.labels import id_colours, overlay, sheet
from ..narrowing import as_type, current_context, present
from ..pictures import fill_image, read_photo, read_picture
from .viewport import areas, frame_extent, visible_extent

LAYERS = {
    "ALL": "All four together",
    "IMAGE": "The picture alone",
    "MASK": "White where there is a labelled oyster",
    "INSTANCES": "A colour for each labelled oyster",
    "OVERLAY": "The instances over the picture",
}
_VIEWER = "oysterforge_viewer"
_LONGEST_TILE = 2048


@dataclass
class ViewerState:
    folder: DatasetFolder | None = None
    names: list[str] = field(default_factory=list)
    position: int = 0
    layer: str = "ALL"
    caption: str = ""


shown = ViewerState()
_split_views: list[tuple[Area, Vector, float]] = []  # A 3D view that was just split, and what it showed


def open_folder(root: Path, name: str = "") -> None:
    """Show a frame of a folder, by default the first."""
    if not DatasetFolder(root).record.exists() and DatasetFolder(root.parent).record.exists():
        root = root.parent  # The user went on into `images`
    folder = DatasetFolder(root)
    names = folder.complete_frames()
    if not names:
        raise UserError(f"{root} holds no finished frame. Choose a dataset, or a folder of predictions.")
    shown.folder, shown.names = folder, names
    show(names.index(name) if name else 0, shown.layer)


def show(position: int, layer: str) -> None:
    """Positions wrap around."""
    folder = shown.folder
    if not folder:
        raise UserError("There is no frame to show. Press Preview, or browse a dataset.")
    if position >= len(shown.names):  # A batch may have added more
        shown.names = folder.complete_frames() or shown.names
    shown.position, shown.layer = position % len(shown.names), layer  # So that a broken frame can be stepped over
    name = shown.names[shown.position]
    shown.caption = f"{name}: cannot be read"
    image, instances = _read_frame(folder, name)
    count = np.count_nonzero(np.unique(instances))
    shown.caption = f"{name}: {count} {'oyster' if count == 1 else 'oysters'}"
    _display(_picture(image, instances, layer))


def viewer_image() -> Image | None:
    return next((image for image in bpy.data.images if _VIEWER in image), None)


def _read_frame(folder: DatasetFolder, name: str) -> tuple[np.ndarray, np.ndarray]:
    instances, path = read_picture(folder.instances(name))[..., 0], folder.image(name)
    if not path.exists():  # Predictions name the photo that they were made from
        path = folder.root / read_json(folder.frame(name)).get("image", path)
    if not path.exists():
        raise UserError(f"The picture {path} is missing. Put it back, or render or predict the folder again.")
    image = read_photo(path, max(instances.shape))
    if image.shape[:2] != instances.shape:
        raise UserError(f"{path} is not the size of its labels. Render or predict the folder again.")
    return image, instances


def _picture(image: np.ndarray, instances: np.ndarray, layer: str) -> np.ndarray:
    match layer:
        case "IMAGE":
            return image
        case "MASK":
            return np.repeat((instances > 0)[..., None], 3, axis=-1).astype(np.uint8) * 255
        case "INSTANCES":
            return id_colours(instances)
        case "OVERLAY":
            return overlay(image, instances)
        case _:
            step = -(-max(instances.shape) // _LONGEST_TILE)
            tiles = [_picture(image[::step, ::step], instances[::step, ::step], one) for one in list(LAYERS)[1:]]
            return sheet(tiles, columns=2)


def _display(pixels: np.ndarray) -> None:
    size = pixels.shape[1], pixels.shape[0]
    image = viewer_image() or bpy.data.images.new("Oysterforge frame", *size)
    refit = _VIEWER not in image or tuple(image.size) != size
    image[_VIEWER] = True
    if tuple(image.size) != size:
        image.scale(*size)
    fill_image(image, pixels)
    image.pack()  # Or Blender would ask to save it on closing
    image.update()
    if bpy.app.background:
        return
    editors = [editor for editor in areas("IMAGE_EDITOR") if editor[1].ui_type == "IMAGE_EDITOR"] or _split_off_editor()
    for _, area in editors[:1]:
        space = as_type(area.spaces.active, SpaceImageEditor)
        refit |= space.image != image
        space.image = image
        space.show_region_tool_header = True  # Where the viewer's buttons are
    if refit:
        bpy.app.timers.register(fit_to_editor, first_interval=0.05)  # A new editor has no size until it is drawn


def fit_to_editor() -> None:
    while _split_views:
        frame_extent(*_split_views.pop())
    for window, area in areas("IMAGE_EDITOR"):
        if as_type(area.spaces.active, SpaceImageEditor).image == viewer_image():
            region = next(region for region in area.regions if region.type == "WINDOW")
            with current_context().temp_override(window=window, area=area, region=region):
                bpy.ops.image.view_all(fit_view=True)


def _split_off_editor() -> list[tuple[Window, Area]]:
    """An Image Editor on the left of the 3D view, or in a window of its own if that view cannot be split."""
    context = current_context()
    before = [area for _, area in areas("VIEW_3D")]
    if context.area not in before:
        return []
    if present(context.screen).show_fullscreen:
        bpy.ops.wm.window_new()
    else:
        _split_views.append((context.area, *visible_extent(context.area)))
        bpy.ops.screen.area_split(direction="VERTICAL", factor=0.42)
    added = [(window, area) for window, area in areas("VIEW_3D") if area not in before]
    for _, area in added:
        area.ui_type = "IMAGE_EDITOR"
    return added
