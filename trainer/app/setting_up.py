"""What the page says of a new dive, as the options that `survey` takes."""

import base64
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from ...shared.digests import digest
from ...shared.errors import UserError
from ...shared.files import replacing
from ..survey.footage import Footage, Video
from ..survey.options import DiveOptions


@dataclass(frozen=True)
class DiveSetup:
    footage: str  # Its key in the workspace.
    options: DiveOptions
    corners: dict[int, list[list[float]]] = field(default_factory=dict)  # Of quadrats, by the photo's place.
    mask: str | None = None  # A PNG in base 64.

    def trimmed(self, footage: Footage) -> Footage:
        if not isinstance(footage, Video):
            return footage
        start, end = footage.dive.span(self.options.start, self.options.end)
        return replace(footage, start=start, end=end)

    def with_mask_in(self, folder: Path) -> DiveOptions:
        if not self.mask:
            return replace(self.options, ignore=None)
        try:
            png = base64.b64decode(self.mask)
        except ValueError as error:
            raise UserError("What you painted did not arrive whole. Paint it again.") from error
        with replacing(path := folder / f"{digest([png])}.png") as partial:
            partial.write_bytes(png)
        return replace(self.options, ignore=str(path))

    def keywords(self, footage: Footage, survey: Path) -> dict[str, Any]:
        """The mask's folder is hidden, so the survey's still counts as empty."""
        options = self.with_mask_in(survey / ".masks")
        given = {one.name: value for one in fields(options) if (value := getattr(options, one.name)) != one.default}
        corners = {footage.shot_at(place).name: points for place, points in self.corners.items()}
        return {"sources": footage.files, "corners": corners, **given}
