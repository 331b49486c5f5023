"""A frame and its labels in the Image Editor: of a preview, of a dataset or of a folder of predictions."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Area, Image, Scene, SpaceImageEditor, Window
from mathutils import Vector

from ...shared.dataset import DatasetFolder
from ...shared.errors import UserError
from ...shared.files import read_json
from ...shared.labels import id_colours, overlay, sheet
from ...shared.settings import Settings
from ..narrowing import as_type, current_context, present
from ..pictures import fill_image, read_photo, read_picture, resized_photo
from ..storage import absolute_folder
from .preview import Labelled, Preview
from .properties import state_of
from .viewport import areas, frame_extent, visible_extent

LAYERS = {
    "ALL": "All four together",
    "IMAGE": "The picture alone",
    "MASK": "White where there is a labelled oyster",
    "INSTANCES": "A colour for each labelled oyster",
    "OVERLAY": "The instances over the picture. Ignored regions are striped",
}
_VIEWER = "oysterforge_viewer"
_LONGEST_TILE = 2048


@dataclass
class ViewerState:
    """It shows a folder or a preview."""

    folder: DatasetFolder | None = None
    names: list[str] = field(default_factory=list)
    position: int = 0
    preview: Preview | None = None
    frames: list[Labelled] = field(default_factory=list)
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
    shown.folder, shown.names, shown.preview = folder, names, None
    go_to(names.index(name) if name else 0)


def go_to(position: int) -> None:
    """Positions wrap around."""
    folder = shown.folder
    if not folder:
        raise UserError("No folder is open. Press View Dataset, or Browse.")
    if position >= len(shown.names):  # A batch may have added more
        shown.names = folder.complete_frames() or shown.names
    shown.position = position % len(shown.names)  # First, so that a broken frame can be stepped over
    name = shown.names[shown.position]
    shown.caption = f"{name}: cannot be read"
    _set_frames(name, [_read_frame(folder, name)])
    show_layer(shown.layer)


def show_preview(preview: Preview, settings: Settings) -> None:
    shown.folder, shown.names, shown.preview = None, [], preview
    _set_frames(_title(preview), preview.frames(settings))
    show_layer("IMAGE" if preview.is_grid and shown.layer == "ALL" else shown.layer)


def open_preview() -> Preview | None:
    """The one in view."""
    return shown.preview if shown.preview and (bpy.app.background or _editors()) else None


def develop_preview(settings: Settings, draft: bool = False) -> None:
    preview = present(shown.preview)
    _set_frames(_title(preview), preview.drafts(settings) if draft else preview.frames(settings))
    _fill(_page(), keep=not draft)


def show_reference(scene: Scene) -> None:
    _reference.cache_clear()
    if shown.frames:
        show_layer("IMAGE")
    if reference := state_of(scene).reference:
        _reference(absolute_folder(reference), shown.frames[0].image.shape[0] if shown.frames else 16)


def show_layer(layer: str) -> None:
    if not shown.frames:
        raise UserError("There is no frame to show. Press Preview, or browse a dataset.")
    shown.layer = layer
    image = _fill(_page(), keep=True)
    if bpy.app.background or _editors():
        return
    editors = [editor for editor in areas("IMAGE_EDITOR") if editor[1].ui_type == "IMAGE_EDITOR"] or _split_off_editor()
    for _, area in editors[:1]:
        space = as_type(area.spaces.active, SpaceImageEditor)
        space.image, space.show_region_tool_header = image, True  # The header has the viewer's buttons
    bpy.app.timers.register(fit_to_editor, first_interval=0.05)  # A new editor has no size until it is drawn


@bpy.app.handlers.persistent
def forget(*_: object) -> None:
    global shown
    shown = ViewerState()


def viewer_image() -> Image | None:
    return next((image for image in bpy.data.images if _VIEWER in image), None)


def fit_to_editor() -> None:
    while _split_views:
        frame_extent(*_split_views.pop())
    for window, area in _editors():
        region = next(region for region in area.regions if region.type == "WINDOW")
        with current_context().temp_override(window=window, area=area, region=region):
            bpy.ops.image.view_all(fit_view=True)


def _editors() -> list[tuple[Window, Area]]:
    """Those that show the viewer's image."""
    image = viewer_image()
    spaces = ((editor, as_type(editor[1].spaces.active, SpaceImageEditor)) for editor in areas("IMAGE_EDITOR"))
    return [editor for editor, space in spaces if image and space.image == image]


def _title(preview: Preview) -> str:
    first, last = min(preview.shots), max(preview.shots)
    return f"Frames {first} to {last}" if last > first else f"Frame {first}"


def _set_frames(title: str, frames: list[Labelled]) -> None:
    count = sum(np.count_nonzero(np.bincount(frame.instances.ravel())[1:]) for frame in frames)
    shown.frames, shown.caption = frames, f"{title}: {count} {'oyster' if count == 1 else 'oysters'}"


def _read_frame(folder: DatasetFolder, name: str) -> Labelled:
    instances, path = read_picture(folder.instances(name))[..., 0], folder.image(name)
    if not path.exists():  # Predictions name the photo that they were made from
        path = folder.root / read_json(folder.frame(name)).get("image", path)
    if not path.exists():
        raise UserError(f"The picture {path} is missing. Put it back, or render or predict the folder again.")
    image = read_photo(path, max(instances.shape))
    ignore = read_picture(folder.ignore(name))[..., 0] if folder.ignore(name).exists() else np.zeros_like(instances)
    if not image.shape[:2] == instances.shape == ignore.shape:
        raise UserError(f"{path} is not the size of its labels. Render or predict the folder again.")
    return Labelled(image, instances, ignore > 0)


def _page() -> np.ndarray:
    """The chosen layer of the frames, after the user's own frame if there is one."""
    if shown.layer == "ALL":
        step = -(-max(shown.frames[0].ignore.shape) // _LONGEST_TILE)
        frames = [Labelled(*(part[::step, ::step] for part in frame)) for frame in shown.frames]
        page = sheet([_layer(frames, layer) for layer in list(LAYERS)[1:]], columns=2)
    else:
        page = _layer(shown.frames, shown.layer)
    if not (reference := state_of(current_context().scene).reference):
        return page
    try:
        photo = _reference(absolute_folder(reference), min(len(shown.frames[0].image), len(page)))
    except UserError:  # It was reported when it was chosen, and is no reason to withhold the frame
        return page
    return np.hstack([np.pad(photo, ((0, len(page) - len(photo)), (0, 4), (0, 0))), page])


@lru_cache(maxsize=4)
def _reference(path: str, height: int) -> np.ndarray:
    photo = read_photo(Path(path), 2 * height)
    return resized_photo(photo, int(np.clip(photo.shape[1] * height / len(photo), 1, 4 * height)), height)


def _layer(frames: list[Labelled], layer: str) -> np.ndarray:
    tiles = [_picture(frame, layer) for frame in frames]
    return sheet(tiles, columns=3) if len(tiles) > 1 else tiles[0]


def _picture(frame: Labelled, layer: str) -> np.ndarray:
    match layer:
        case "IMAGE":
            return frame.image
        case "MASK":
            return np.repeat((frame.instances > 0)[..., None], 3, axis=-1).astype(np.uint8) * 255
        case "INSTANCES":
            return id_colours(frame.instances)
        case _:
            return overlay(frame.image, frame.instances, frame.ignore)


def _fill(pixels: np.ndarray, keep: bool) -> Image:
    """Blender offers to save an image that is not kept in the file, but keeping it is slow."""
    size = pixels.shape[1], pixels.shape[0]
    image = viewer_image() or bpy.data.images.new("Oysterforge frame", *size)
    image[_VIEWER] = True
    if resized := tuple(image.size) != size:
        image.scale(*size)
    fill_image(image, pixels)
    if keep:
        image.pack()
    image.update()
    if resized and not bpy.app.background:
        fit_to_editor()
    return image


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
