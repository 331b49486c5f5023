"""The dataset folder that `render` and `translate apply` write."""

from collections.abc import Iterable, Iterator
from functools import partial

from ....shared.dataset import DatasetFolder
from ....shared.files import files_in, read_json
from ....shared.labels import describe_instances
from ...data.pixels import Size
from ..annotation import Annotation, Drawing, Review, parsing
from ..mask_files import read_mask, windows_of
from ..shapes import IGNORE, OYSTER, Region

FORMAT = "rendered"
STATES = ("live", "gaping", "empty")
_CLASSES = frozenset({OYSTER})


def read(folder: DatasetFolder, names: Iterable[str]) -> Iterator[Annotation]:
    with_ignored = {path.stem for path in files_in(folder.ignore("any").parent)}
    are_predictions = "model" in folder.read_record()
    for name in names:
        review = Review(looks_guessed=are_predictions and _is_as_predicted(folder, name))
        draw, others = partial(_draw, folder, name), (folder.ignore(name),) if name in with_ignored else ()
        yield Annotation(folder.instances(name), FORMAT, draw, _CLASSES, _CLASSES, other_files=others, review=review)


def _is_as_predicted(folder: DatasetFolder, name: str) -> bool:
    """For a folder of `predict`, into which someone has copied the photos."""
    with parsing(folder.frame(name), "as a frame's record"):
        predicted = [(one["id"], one["box"], one["area"]) for one in read_json(folder.frame(name))["oysters"]]
    found = describe_instances(read_mask(folder.instances(name), ids=True))
    return predicted == [(one["id"], one["box"], one["area"]) for one in found]


def labelled_states(folder: DatasetFolder) -> list[str]:
    """Oysters in any other state are background in the folder's masks."""
    rule = folder.read_record().get("settings", {}).get("labels", {})
    return [state for state in STATES if rule.get(state, True)]


def _draw(folder: DatasetFolder, name: str, _: Size) -> Drawing:
    with parsing(folder.frame(name), "as a frame's record"):
        oysters = {oyster["id"]: _attributes(oyster) for oyster in read_json(folder.frame(name)).get("oysters", ())}
    ids = read_mask(folder.instances(name), ids=True)
    regions = [
        Region(OYSTER, ids[rows, columns] == number, rows.start, columns.start, number, attributes=oysters.get(number))
        for number, (rows, columns) in windows_of(ids).items()
    ]
    if folder.ignore(name).exists() and (ignored := read_mask(folder.ignore(name), ids=True) > 0).any():
        regions.append(Region(IGNORE, ignored).cropped())
    return Drawing(regions, Size(*ids.shape))


def _attributes(oyster: dict) -> dict[str, object]:
    """Each is a single value, which is all that CVAT and FiftyOne take."""
    sizes = zip(("length_mm", "width_mm", "depth_mm"), oyster.get("size_mm", ()), strict=False)
    return {key: oyster[key] for key in ("state", "visible") if key in oyster} | dict(sizes)
