"""A progress bar for Blender's Python, which has no tqdm."""

import sys
import time
from datetime import timedelta


class Progress:
    def __init__(self, total: int, done: int = 0, verb: str = "Rendering", unit: str = "frames") -> None:
        self.verb, self.unit = verb, unit
        self.total, self.done, self.done_at_start = total, done, done
        self.started = time.monotonic()
        self.shown = 0.0

    @property
    def rate(self) -> float:
        return (self.done - self.done_at_start) / max(time.monotonic() - self.started, 1e-6)

    @property
    def status(self) -> str:
        """Such as `12/100 frames, 2.1 a second, 0:00:42 left`."""
        counts = f"{self.done}/{self.total} {self.unit}"
        if not self.rate:
            return counts
        left = timedelta(seconds=round((self.total - self.done) / self.rate))
        return f"{counts}, {self.rate:.2g} a second, {left} left"

    def show(self, done: int) -> None:
        """Redraw in a terminal. A log gets a line every ten seconds."""
        changed, self.done = done != self.done, done
        terminal, finished = sys.stderr.isatty(), done == self.total
        if changed and (terminal or finished or time.monotonic() - self.shown > 10):
            self.shown = time.monotonic()
            line = f"{self.verb} [{'#' * (24 * done // self.total):24}] {self.status}"
            print(f"{line:79}" if terminal else line, end="\r" if terminal and not finished else "\n", file=sys.stderr)
            sys.stderr.flush()
