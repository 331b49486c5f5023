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
from .plan import Plan
from .selection import choose_copies
from .styles import Styles

LOOKS = 4  # How many of a colour's pictures an image may be made to resemble, before it is given up in that colour.


@dataclass(frozen=True)
class Trial:
    image: int  # Of the plan's training images.
    colour: str
    path: Path
    artefacts: list[str]

    def as_sample(self, original: Sample) -> Sample:
        """With the original's labels. The copy is stored upright, however the original is."""
        labels = replace(original.annotation, draw=lambda _: Drawing(original.load_shapes()[0]))
        return replace(original, name=f"{original.name}_{self.colour}", image=self.path, annotation=labels)


@dataclass(frozen=True)
class Copies:
    kept: list[Trial]
    dropped: list[Trial]

    def of_each(self, plan: Plan) -> np.ndarray:
        return np.bincount([trial.image for trial in self.kept], minlength=len(plan.training))


class Painter:
    """Keeps every trial, so that a resumed run repeats its choices without the work."""

    def __init__(self, plan: Plan, styles: Styles, folder: Path, seed: int) -> None:
        self.plan, self.styles, self.folder, self.seed = plan, styles, folder / styles.identity, seed
        self.gamuts = {colour: Gamut.of(pictures) for colour, pictures in plan.colours.items()}
        for outdated in set(folder.glob("*/")) - {self.folder}:
            shutil.rmtree(outdated)

    def trial(self, image: int, colour: str, look: int) -> Trial:
        sample, verdict = self.plan.training[image], self.folder / f"{image}-{colour}-{look}.json"
        path = verdict.with_suffix(".jpg" if sample.image.suffix.lower() in (".jpg", ".jpeg") else ".png")
        if not (verdict.exists() and path.exists()):
            before, own = sample.load_image(), self.plan.pictures[image].colour
            after = self.styles.repaint(before, colour, own, f"{self.seed} {sample.name} {colour} {look}")
            write_image(path, after)
            artefacts = find_artefacts(before, after, sample.load_shapes()[0], self.gamuts[colour])
            ARTEFACTS.write(verdict, {"artefacts": artefacts})
        return Trial(image, colour, path, ARTEFACTS.read(verdict)["artefacts"])


def make_copies(plan: Plan, painter: Painter) -> Copies:
    copies, uses = Copies([], []), Counter[str]()
    untried = [plan.new_colours(image) for image in range(len(plan.training))]
    with tqdm(desc="Repainting", unit="copy") as progress:
        while True:
            have = copies.of_each(plan)
            wanted = choose_copies(plan.counts, have + np.array([*map(len, untried)]), have) - have
            if not wanted.any():
                return Copies(sorted(copies.kept, key=lambda trial: (trial.image, trial.colour)), copies.dropped)
            progress.total = progress.n + int(wanted.sum())
            for image in np.repeat(range(len(wanted)), wanted).tolist():
                colour = min(untried[image], key=uses.__getitem__)
                untried[image].remove(colour)
                for look in range(LOOKS):
                    trial = painter.trial(image, colour, look)
                    (copies.dropped if trial.artefacts else copies.kept).append(trial)
                    if not trial.artefacts:
                        uses[colour] += 1
                        break
                progress.update()
