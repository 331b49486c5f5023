"""Keeping the processes of a `torchrun` in step."""

from collections.abc import Callable
from typing import Any, TypeVar

from accelerate import PartialState
from accelerate.utils import broadcast_object_list

from ...shared.errors import UserError

T = TypeVar("T")


def on_main(work: Callable[[], T]) -> T:
    """The main process does the work. All get its result or its refusal, so that none waits for ever."""
    outcome: Any = None
    if PartialState().is_main_process:
        try:
            outcome = work()
        except (UserError, OSError) as error:
            outcome = error
    (outcome,) = broadcast_object_list([outcome])
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
