"""Repainting the chosen images, and choosing again until no more copies are dropped."""

import shutil
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ...shared.formats import ARTEFACTS
from ..data.images import write_image
from ..labels.annotation import Drawing
from ..labels.labelled import Sample
from .artefacts import Gamut, find_artefacts
from .problem import BalanceProblem
from .selection import choose_copies
from .styles import Styles

ATTEMPTS = 4  # At repainting an image in one colour, each with another seed.


@dataclass(frozen=True)
class Attempt:
    image: int  # Its place among the training images.
    colour: str
    path: Path
    artefacts: list[str]

    def as_sample(self, original: Sample) -> Sample:
        """With the original's labels. The copy is stored upright, however the original is."""
        labels = replace(original.annotation, draw=lambda _: Drawing(original.load_shapes()[0]))
        return replace(original, name=f"{original.name}_{self.colour}", image=self.path, annotation=labels)


@dataclass(frozen=True)
class Copies:
    kept: list[Attempt]
    dropped: list[Attempt]

    def of_each(self, problem: BalanceProblem) -> np.ndarray:
        return np.bincount([attempt.image for attempt in self.kept], minlength=len(problem.training))


class Repainter:
    """Keeps every attempt, so that a resumed run repeats its choices without the work."""

    def __init__(self, problem: BalanceProblem, styles: Styles, folder: Path, seed: int) -> None:
        self.problem, self.styles, self.folder, self.seed = problem, styles, folder / styles.identity, seed
        self.gamuts = {colour: Gamut.of(pictures) for colour, pictures in problem.colours.items()}
        for outdated in set(folder.glob("*/")) - {self.folder}:
            shutil.rmtree(outdated)

    def attempt(self, image: int, colour: str, number: int) -> Attempt:
        sample, record = self.problem.training[image], self.folder / f"{image}-{colour}-{number}.json"
        path = record.with_suffix(".jpg" if sample.image.suffix.lower() in (".jpg", ".jpeg") else ".png")
        if not (record.exists() and path.exists()):
            before, own = sample.load_image(), self.problem.pictures[image].colour
            after = self.styles.repaint(before, colour, own, f"{self.seed} {sample.name} {colour} {number}")
            write_image(path, after)
            artefacts = find_artefacts(before, after, sample.load_shapes()[0], self.gamuts[colour])
            ARTEFACTS.write(record, {"artefacts": artefacts})
        return Attempt(image, colour, path, ARTEFACTS.read(record)["artefacts"])


def make_copies(problem: BalanceProblem, repainter: Repainter) -> Copies:
    copies, uses = Copies([], []), Counter[str]()
    untried = [problem.new_colours(image) for image in range(len(problem.training))]
    with tqdm(desc="Repainting", unit="copy") as progress:
        while True:
            have = copies.of_each(problem)
            wanted = choose_copies(problem.counts, have + np.array([*map(len, untried)]), have) - have
            if not wanted.any():
                return Copies(sorted(copies.kept, key=lambda attempt: (attempt.image, attempt.colour)), copies.dropped)
            progress.total = progress.n + int(wanted.sum())
            for image in np.repeat(range(len(wanted)), wanted).tolist():
                colour = min(untried[image], key=uses.__getitem__)
                untried[image].remove(colour)
                for number in range(ATTEMPTS):
                    attempt = repainter.attempt(image, colour, number)
                    (copies.dropped if attempt.artefacts else copies.kept).append(attempt)
                    if not attempt.artefacts:
                        uses[colour] += 1
                        break
                progress.update()
