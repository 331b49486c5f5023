"""The one error that users are meant to read."""

import difflib
import logging
import re
import sys
from collections.abc import Callable, Collection, Iterable, Sequence

INTERRUPTED = 130
STOPPED = "\nStopped. Run the same command again to resume."
OUT_OF_MEMORY = (
    "The computer or its GPU ran out of memory. Close other programs, or use smaller pictures or --device cpu. "
    "Then run the same command again: what was finished is kept."
)
_SHARING_VIOLATION = 32
_ALLOCATION_FAILED = re.compile("DefaultCPUAllocator|out of memory|Insufficient memory|bad.alloc|_ALLOC_FAILED")


class UserError(Exception):
    """Bad input. The message names the file or value, the cause and the remedy."""


class FolderConflict(UserError):
    """The output folder holds something else, so a new one is a remedy."""


def explanation(error: UserError | OSError) -> str:
    """The message, with a remedy where the system gives none."""
    if isinstance(error, OSError) and getattr(error, "winerror", None) == _SHARING_VIOLATION:
        return open_elsewhere(error.filename)
    remedy = ". Check the path, its permissions and the free space, then run again."
    return str(error) + remedy * isinstance(error, OSError)


def open_elsewhere(path: object) -> str:
    """Windows neither replaces, moves nor deletes a file that another program has open."""
    return f"{path} is open in another program, such as Excel, or is read-only. Close it and run again."


def check_range(option: str, value: float | None, most: float = 1e9) -> None:
    """For an amount, which may be left out."""
    if value is not None and not 0 < value <= most:
        raise UserError(f"{option} must be above zero and at most {most:,.0f}, not {value}.")


def check_names(option: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise UserError(f"{option} cannot be '{name}'. {suggestion(name, known)}")


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or all of them when none is near."""
    names = list(known)
    nearest = difflib.get_close_matches(word, names, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names) or '(there are none)'}."


def first_few(items: Sequence[object], most: int = 3) -> str:
    """Such as `a, b, c and 7 more`."""
    return ", ".join(map(str, items[:most])) + f" and {len(items) - most} more" * (len(items) > most)


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch's allocators for the CPU and Apple's GPU, and OpenCV's, have no error class of their own."""
    return isinstance(error, MemoryError) or bool(_ALLOCATION_FAILED.search(str(error)))


class _Console(logging.Handler):
    """News goes to standard output, and warnings to standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.WARNING:
            print(record.getMessage(), flush=True)
        else:
            print(f"warning: {record.getMessage()}", file=sys.stderr)


def exit_status(command: Callable[[], object]) -> int:
    """Run a command with its log on the console, and tell expected failures in one line, without a traceback."""
    logger, console = logging.getLogger(__name__.removesuffix(".shared.errors")), _Console()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(console)
    try:
        command()
    except (UserError, OSError) as error:
        print(f"error: {explanation(error)}", file=sys.stderr)
        return 1
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        print(f"error: {OUT_OF_MEMORY}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(STOPPED, file=sys.stderr)
        return INTERRUPTED
    finally:
        logger.removeHandler(console)
        logger.setLevel(level)
    return 0
