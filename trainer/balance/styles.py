"""CycleGAN between every two water colours."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np

from ...shared.digests import digest, fingerprint
from ...shared.errors import UserError
from ...shared.formats import STYLES
from ...shared.outputs import OutputFolder
from ..data.folders import spread
from ..training.options import TrainingOptions
from ..training.pictures import pick
from ..training.runs import RunFolder
from ..translation.examples import FrameDomain
from ..translation.recipes import STYLE_RECIPE
from ..translation.training import train_on_domains
from ..translation.translator import Translator
from .sorting import SortedPicture
from .water import nearest, tint_of

log = logging.getLogger(__name__)
MOST_PICTURES = 100
LARGEST_SIDE = 640


def pair_run(folder: Path, first: str, second: str) -> RunFolder:
    return RunFolder(folder / f"{first}_{second}")


def train_styles(folder: Path, colours: Mapping[str, Sequence[SortedPicture]], options: TrainingOptions) -> None:
    """Each pair learns from equal numbers of its two colours, and all pairs for equally many steps."""
    identity = {"pictures": {colour: fingerprint(p.path for p in group) for colour, group in colours.items()}}
    centres = {colour: np.median([p.tint for p in group], axis=0).tolist() for colour, group in colours.items()}
    pairs = list(combinations(colours, 2))
    options = replace(options, minutes=options.minutes and options.minutes / len(pairs))
    with OutputFolder(folder, STYLES).claimed(identity, colours=centres):
        for number, pair in enumerate(pairs, 1):
            count, run = min(MOST_PICTURES, *(len(colours[colour]) for colour in pair)), pair_run(folder, *pair)
            log.info(f"Style {number} of {len(pairs)}: {' and '.join(pair)}, on {count} pictures of each.")
            paths = [[picture.path for picture in spread(colours[colour], count)] for colour in pair]
            # Enlarged pictures would teach a style to blur.
            first, second = (FrameDomain(some, LARGEST_SIDE, enlarge=False) for some in paths)
            train_on_domains(run.root, first, second, STYLE_RECIPE, options)
            options = replace(options, steps=run.finished_steps())


@dataclass(frozen=True)
class Styles:
    centres: dict[str, list[float]]  # Each colour's median tint.
    translators: dict[tuple[str, str], Translator]
    identity: str
    learnt: frozenset[str]  # Digests of the pictures.

    @classmethod
    def load(cls, folder: Path, device: str = "auto") -> "Styles":
        """From the folder that `balance` wrote, or from the `styles` folder in it."""
        folder = folder if (folder / STYLES.file).is_file() else folder / "styles"
        if not (folder / STYLES.file).is_file():
            raise UserError(f"{folder.parent} holds no styles. Choose a folder that `oysterforge balance` wrote.")
        centres = OutputFolder(folder, STYLES).read_record()["colours"]
        pairs = list(combinations(centres, 2))
        translators = {
            pair[:: -1 if reverse else 1]: Translator.load(pair_run(folder, *pair).root, device, reverse)
            for pair in pairs
            for reverse in (False, True)
        }
        learnt = frozenset[str]().union(*(translator.learnt for translator in translators.values()))
        return cls(centres, translators, digest(translators[pair].digest.encode() for pair in pairs), learnt)

    def repaint(self, picture: np.ndarray, colour: str, own: str | None = None, seed: str = "") -> np.ndarray:
        """The picture in another water, at its own size. `seed` picks which of that colour's pictures it resembles.

        Without an `own` colour that has a style, it goes through the generator of the nearest other one.
        """
        if (own, colour) not in self.translators:
            own = nearest(tint_of(picture), {other: tint for other, tint in self.centres.items() if other != colour})
        # The discriminator's features hardly see a tint, so a generator can drift to one that no water has.
        return replace(self.translators[str(own), colour], keeps_tint=True)(picture, seed)

    def augment(self, picture: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return self.repaint(picture, pick(list(self.centres), random), seed=str(random.integers(2**31)))
