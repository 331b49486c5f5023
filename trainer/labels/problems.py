"""What is wrong with a labelled set."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ...shared.errors import UserError, first_few

log = logging.getLogger(__name__)
_TOLD = 5


@dataclass
class Problems:
    """Errors stop a command. Warnings, a list of files under each heading, are told and passed."""

    errors: list[str] = field(default_factory=list)
    warnings: dict[str, list[str]] = field(default_factory=dict)

    def warn(self, heading: str, file: object) -> None:
        self.warnings.setdefault(heading, []).append(str(file))

    @contextmanager
    def collecting(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            if str(error) not in self.errors[-_TOLD:]:  # Several formats may try one file.
                self.errors.append(str(error))

    def copy(self) -> "Problems":
        return Problems(list(self.errors), {heading: list(files) for heading, files in self.warnings.items()})

    def raise_errors(self) -> None:
        if errors := self.errors:
            raise UserError(errors[0] + f" `oysterforge inspect` lists {len(errors) - 1} more." * (len(errors) > 1))

    def tell(self) -> None:
        for heading, files in self.warnings.items():
            rest = ", which `oysterforge inspect` lists" * (len(files) > _TOLD)
            log.warning(f"{heading}: {first_few(files, _TOLD)}{rest}")
