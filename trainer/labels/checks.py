"""The checks that `inspect` reports and that every other command stops at."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, NamedTuple

import numpy as np
from tqdm import tqdm

from ...shared.errors import UserError
from ..data.folders import spread
from ..data.images import READERS, read_image
from ..data.pixels import Size
from .leakage import find_copies
from .problems import Problems
from .sample import Sample
from .shapes import IGNORE, Box, Mark, Shape, is_visible

OUTSIDE = "Shapes that are empty or lie outside their image are left out"
ShapeKind = Literal["outlines", "boxes", "marks"]
_CHECKED, _MASKS_DECODED = 1000, 8


class Contents(NamedTuple):
    """What a sound sample holds."""

    sample: Sample
    size: Size
    counts: Counter[tuple[str, ShapeKind]]  # By class and kind.
    sides: np.ndarray  # The longer side of each outline or box.
    has_strays: bool


def check_some(samples: Sequence[Sample], problems: Problems) -> list[Contents]:
    """Enough to find a fault that a set has throughout. One in another sample is raised when that is loaded."""
    chosen = spread(samples, _CHECKED)
    masks = [sample for sample in chosen if sample.annotation.is_picture]
    for sample in masks:
        with problems.collecting():
            sample.check_mask_size()
    loaded = [*(sample for sample in chosen if not sample.annotation.is_picture), *spread(masks, _MASKS_DECODED)]
    return _sound([_load(sample) for sample in loaded], problems)


def check_all(samples: Sequence[Sample], problems: Problems) -> list[Contents]:
    """Loads every label and picture, and looks for test frames among the others."""
    with ThreadPoolExecutor(READERS) as pool:
        results = pool.map(lambda sample: _load(sample, with_picture=True), samples)
        found = _sound(list(tqdm(results, "Reading", len(samples), leave=False, unit="image", disable=None)), problems)
    others, tests = ([c.sample.image for c in found if (c.sample.split == "test") is test] for test in (False, True))
    for copy, original in find_copies(others, tests):
        problems.errors.append(f"{copy} is the test frame {original}. Remove one of the two.")
    return found


def outlined_classes(found: Sequence[Contents]) -> set[str]:
    """The classes that have outlines, or none if the set is mostly one of boxes."""
    counts = sum((contents.counts for contents in found), Counter())
    outlines, boxes = (sum(n for (_, kind), n in counts.items() if kind == own) for own in ("outlines", "boxes"))
    return {label for label, kind in counts if kind == "outlines" and outlines >= boxes}


def _load(sample: Sample, with_picture: bool = False) -> Contents | str:
    try:
        if with_picture:
            read_image(sample.image, at_least=64)
        shapes, size = sample.load_shapes()
    except UserError as error:
        return str(error)
    visible = [shape for shape in shapes if is_visible(shape, size)]
    objects = [shape for shape in visible if shape.label != IGNORE]
    counts: Counter[tuple[str, ShapeKind]] = Counter((shape.label, _kind(shape)) for shape in objects)
    bounds = np.reshape([shape.bounds for shape in objects if not isinstance(shape, Mark)], (-1, 4))
    return Contents(sample, size, counts, (bounds[:, 2:] - bounds[:, :2]).max(axis=1), len(visible) < len(shapes))


def _sound(results: Sequence[Contents | str], problems: Problems) -> list[Contents]:
    problems.errors[:] = dict.fromkeys([*problems.errors, *(one for one in results if isinstance(one, str))])
    found = [result for result in results if isinstance(result, Contents)]
    for contents in found:
        if contents.has_strays:
            problems.warn(OUTSIDE, contents.sample.image)
    return found


def _kind(shape: Shape) -> ShapeKind:
    return "boxes" if isinstance(shape, Box) else "marks" if isinstance(shape, Mark) else "outlines"
