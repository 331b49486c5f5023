"""A labelled set: its splits and classes, and whether it can be trained on."""

import logging
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...shared.errors import UserError, first_few, suggestion
from ..data.folders import (
    SPLITS,
)
from .annotation import BARE
from .checks import Contents, check_all, check_some, outlined_classes
from .formats import legends, masks
from .problems import Problems
from .sample import Sample, Status
from .shapes import IGNORE, OYSTER, bottom_first
from .status import LEFT_OUT, nothing_labelled

if TYPE_CHECKING:
    from .torch_dataset import DetectionDataset

log = logging.getLogger(__name__)
NOT_OUTLINED = "Boxes, points and lines are not masks, so oysters that have only those are neither learnt nor scored"


@dataclass(frozen=True, repr=False)
class LabelledData(Sequence[Sample]):
    """A labelled set, which is a sequence of samples."""

    samples: list[Sample]
    classes: list[str]
    problems: Problems
    source: Path = Path()
    left_out: Sequence[Sample] = ()  # Frames that nobody labelled, or that hold a model's guesses.
    states: Sequence[str] = ()  # Of its objects, such as live and empty. Once picked, they are classes.

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: Any) -> Any:
        return self.samples[index]

    def __iter__(self) -> Iterator[Sample]:
        return iter(self.samples)

    def __repr__(self) -> str:
        splits = ", ".join(f"{split} {len(part)}" for split, part in self.splits.items())
        images = f"{len(self):,} image{'s' * (len(self) != 1)}" + f" ({splits})" * bool(splits)
        return f"<Labelled set {self.source}: {images}; classes: {first_few(self.classes, 10)}>"

    @property
    def splits(self) -> dict[str, "LabelledData"]:
        """The splits that the source has, of train, valid and test."""
        parts = {split: [sample for sample in self.samples if sample.split == split] for split in SPLITS}
        return {split: replace(self, samples=samples, left_out=()) for split, samples in parts.items() if samples}

    def as_torch(self, masks: bool | None = None) -> "DetectionDataset":
        """A torch dataset for torchvision's detection models. It has `masks` if most of the objects are outlined."""
        from .torch_dataset import DetectionDataset  # torch is slow to import.

        if masks is None:
            masks = bool(outlined_classes(check_some(self.samples, Problems())))
        return DetectionDataset(self.samples, self.classes, masks)

    def including(self, *statuses: Status) -> "LabelledData":
        """With the left-out frames of these statuses as samples, after the others."""
        added = [sample for sample in self.left_out if sample.status in statuses]
        left_out = [sample for sample in self.left_out if sample.status not in statuses]
        headings = {LEFT_OUT[status] for status in statuses}
        warnings = {heading: files for heading, files in self.problems.warnings.items() if heading not in headings}
        problems = replace(self.problems, warnings=warnings)
        return replace(self, samples=[*self.samples, *added], problems=problems, left_out=left_out)

    def for_writing(self, format: str | None = None) -> "LabelledData":
        """Written in its own format, which is the default, a set keeps its unlabelled frames as they stood.

        In any other they would pass for bare ones.
        """
        own = {sample.annotation.format.lower() for sample in self.samples} - {BARE}
        if own not in ({"yolo"}, {"coco"}) or format not in (None, *own):
            return self
        return self.including("missing" if own == {"yolo"} else "unlabelled")

    def picking(self, classes: Sequence[str]) -> "LabelledData":
        """The same data with only these classes. Labels that name no class are oysters whatever is picked."""
        names = [
            unicodedata.normalize("NFC", part.strip())
            for name in ([classes] if isinstance(classes, str) else classes)
            for part in ([name] if name in self.classes else name.split(","))
        ]
        unnamed = [sample.annotation for sample in self.samples if not sample.annotation.names_classes]
        if names and all(map(legends.is_value_name, names)):
            for annotation in unnamed:
                if annotation.mask_value not in (None, *names):
                    raise UserError(
                        f"--classes asks for other values than the {annotation.mask_value} of masks such as "
                        f"{annotation.file}. Leave it out if those are oysters, or name the values in class_names.txt."
                    )
        are_oysters = all(legends.is_value_name(name) or OYSTER in name.lower() for name in names)
        if not names or (are_oysters and len(unnamed) == len(self.samples)):
            return self
        known = [*self.classes, *self.states]
        for name in names:
            if name not in known:
                raise UserError(f"--classes: the labels have no class '{name}'. {suggestion(name, known)}")
        picked = frozenset(names)
        samples = [replace(s, classes=picked) if s.annotation.names_classes else s for s in self.samples]
        kept = [name for name in known if name in picked or (unnamed and name == OYSTER)]
        return replace(self, samples=samples, classes=kept)

    def checked(self, classes: Sequence[str] = ()) -> "LabelledData":
        """With `classes` picked. Tells the warnings, and stops at an error."""
        return self.contents(classes)[0]

    def contents(self, classes: Sequence[str] = (), everything: bool = False) -> tuple["LabelledData", list[Contents]]:
        """As `checked`, with what a spread of the samples hold. `everything` makes all the checks of `inspect`."""
        problems = self.problems.copy()
        data = self.picking(classes) if self.samples and not problems.errors else self
        found = (check_all if everything else check_some)(data.samples, problems)
        problems.tell()
        problems.raise_errors()
        if not data.samples:
            raise nothing_labelled(self.source, list(self.left_out))
        return replace(data, problems=Problems()), found

    def _lacks_outlines(self) -> bool:
        """Whether there are objects, but none with pixels. Only loading shows that a mask beside boxes is blank."""
        has_objects = False
        for sample in self.samples:
            if sample.annotation.outlined.isdisjoint(self.classes) and set(self.states).isdisjoint(self.classes):
                has_objects |= not sample.annotation.classes.isdisjoint(self.classes)
            elif shapes := [shape for shape in sample.load_shapes()[0] if shape.label != IGNORE]:
                if bottom_first(shapes):
                    return False
                has_objects = True
        return has_objects

    def why_not_trainable(self, prompts: bool = False) -> str | None:
        """What keeps the labels from being oyster outlines, to follow the source's name in a message."""
        if not prompts and self._lacks_outlines():
            return (
                f"has only boxes, points or lines for {first_few(self.classes, 30)}, and those are not masks. "
                "Outline the oysters, or export the labels in a form that keeps outlines."
            )
        if len(self.classes) > 1 and all(sample.classes is None for sample in self.samples):
            advice = "Say which are oysters with --classes"
            if all(sample.annotation.format == masks.FORMAT for sample in self.samples):
                advice += ", or call the masks' folder 'instances' if each value is one oyster"
            return f"has {len(self.classes)} classes: {first_few(self.classes, 30)}. {advice}."
        return None

    def trainable(self, classes: Sequence[str] = (), prompts: bool = False) -> "LabelledData":
        """Checked, with `classes` picked, and refused unless that leaves oysters to learn from."""
        data, found = self.contents(classes)
        if reason := data.why_not_trainable(prompts):
            raise UserError(f"{self.source} {reason}")
        if note := data.class_note():
            log.warning(f"{self.source} {note}")
        unoutlined = [str(one.sample.image) for one in found if any(kind != "outlines" for _, kind in one.counts)]
        Problems(warnings={NOT_OUTLINED: unoutlined} if unoutlined and not prompts else {}).tell()
        return data

    def class_note(self) -> str | None:
        """Which class is taken for oysters, where nobody said so and its name does not."""
        is_picked = any(sample.classes is not None for sample in self.samples)
        if is_picked or len(self.classes) != 1 or self.classes[0].lower() in (OYSTER, f"{OYSTER}s"):
            return None
        return f"has one class, '{self.classes[0]}', which is taken as the oysters. Confirm it with --classes."
