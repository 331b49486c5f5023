"""How far a survey has come: a bar in the terminal, or calls to a function that may cancel it."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


class Progress(NamedTuple):
    dive: str
    stage: str
    done: float
    total: float


class Cancelled(Exception):
    """For a progress function to raise. What was done is kept, and the same call resumes."""


Listener = Callable[[Progress], object]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_to(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def stage(dive: str, name: str, total: float, unit: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes how much is done."""
    listener = _listener.get()
    with tqdm(None, f"{dive}: {name}", round(total), leave=False, unit=unit, disable=bool(listener) or None) as bar:

        def reached(done: float) -> None:
            bar.update(int(done) - bar.n)
            if listener:
                listener(Progress(dive, name, done, total))

        yield reached


def steps(items: Collection[Item], dive: str, name: str, unit: str = "frame") -> Iterator[Item]:
    with stage(dive, name, len(items), unit) as reached:
        for done, item in enumerate(items):
            reached(done)
            yield item
