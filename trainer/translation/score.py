"""How much nearer to real frames a translator brings renders, beside plain colour matching."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ...shared.digests import file_digest
from ...shared.errors import UserError
from ...shared.formats import KID
from ..data.folders import spread
from ..data.images import find_images, read_image
from ..data.scaling import at_side, side_of
from ..training.runs import RunFolder
from .colours import MOST_PALETTES, palette_of
from .frames import frames_by_split
from .kid import CROP, NETWORK, CropFeatures, resampled_kid, with_interval
from .translator import KIND, Translator

FEWEST_FRAMES = 5
MOST_CROPS = 8  # Of one frame.
RENDERS = "renders"


def score_translator(
    model: Path, source: Path, real: Path, splits: Sequence[str], crops: int, device: str = "auto"
) -> dict[str, Any]:
    """For each split's frames that the translator never saw: the KID of each row, and the share of it closed."""
    translator, learnt = Translator.load(model, device), set(RunFolder(model).read_model(KIND)["learnt"])
    frames = frames_by_split(real)
    seen = [path for paths in frames.values() for path in paths if file_digest(path) in learnt]
    known = set(seen)
    unseen = {split: [path for path in frames.get(split, ()) if path not in known] for split in splits}
    unseen = {split: paths for split, paths in unseen.items() if len(paths) >= FEWEST_FRAMES}
    if not unseen:
        raise UserError(
            f"{real} has fewer than {FEWEST_FRAMES} {' or '.join(splits)} frames that the translator did not learn "
            "from. Give other frames of the same site, or train with a larger --hold-out."
        )
    renders = dict(spread(list(find_images(source).items()), crops))
    if len(renders) < FEWEST_FRAMES:
        raise UserError(f"{source} has {len(renders)} frames, and KID needs {FEWEST_FRAMES}. Render more.")
    side, network = side_of(read_image(next(iter(renders.values())))), CropFeatures(device)

    def features(title: str, pictures: Iterable[np.ndarray], count: int) -> np.ndarray:
        return network(tqdm(pictures, title, count, leave=False), min(math.ceil(crops / count), MOST_CROPS))

    def of_real(title: str, paths: Sequence[Path]) -> np.ndarray:
        paths = spread(paths, crops)
        return features(title, (at_side(read_image(path), side) for path in paths), len(paths))

    palettes = translator.palettes
    if palettes is None and seen:
        palettes = np.array([palette_of(read_image(path)) for path in spread(seen, MOST_PALETTES)])
    versions = {RENDERS: Translator(None), "colour matching": Translator(None, palettes), "translator": translator}
    if palettes is None:
        del versions["colour matching"]
    rows = {
        title: features(title, (version(read_image(path), name) for name, path in renders.items()), len(renders))
        for title, version in versions.items()
    }
    if len(seen) >= FEWEST_FRAMES:
        rows["its real targets"] = of_real("targets", seen)
    scores = {
        split: {"frames": len(paths), "rows": _compare(rows, of_real(split, paths))} for split, paths in unseen.items()
    }
    return {"format": KID.version, "network": NETWORK, "crop": CROP, "splits": scores}


def _compare(rows: dict[str, np.ndarray], real: np.ndarray) -> dict[str, dict[str, list[float]]]:
    kids = {title: resampled_kid(features, real) for title, features in rows.items()}
    return {
        title: {"kid": with_interval(kid), "closed": with_interval(1 - kid / kids[RENDERS])}
        for title, kid in kids.items()
    }


def table(scores: dict[str, Any]) -> str:
    lines = [f"KID x 1000 on crops of {scores['crop']} pixels, by {scores['network']}, with 95 % intervals."]
    for split, result in scores["splits"].items():
        lines += ["", f"{result['frames']} unseen {split} frames".ljust(28) + "KID".ljust(24) + "closed"]
        for title, row in result["rows"].items():
            kid = "{:.1f} ({:.1f} to {:.1f})".format(*(1000 * value for value in row["kid"]))
            closed = "" if title == RENDERS else "{:.0%} ({:.0%} to {:.0%})".format(*row["closed"])
            lines.append(f"  {title:26}{kid:24}{closed}".rstrip())
    return "\n".join(lines)
