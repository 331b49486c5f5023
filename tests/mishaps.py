"""Running a command until it is done, while it is killed, interrupted and starved of disk at seeded moments."""

import contextlib
import io
import multiprocessing
import os
import pkgutil
import random
import signal
import sys
from pathlib import Path

import pytest

from oysterforge.shared.errors import INTERRUPTED
from oysterforge.shared.files import PARTIAL
from oysterforge.trainer.cli import main

STATUS = {"kill": -9, "ctrl-c": INTERRUPTED, "full disk": 1}
PRELOADED = ["mishaps", "oysterforge.trainer.segmentation.training", "oysterforge.trainer.translation.task"]


def finishes_as_if_unbroken(words, folder, ignoring=(), patches=None, rounds=1, seed=0, only=None):
    """Run `words(out)` once whole, and again through each mishap. Both must leave the same files, byte for byte.

    `ignoring` has glob patterns of files that need only exist in both. `patches` maps "module:NAME" to a value.
    `only` picks among the mishaps. Returns the two output folders.
    """
    whole, broken, dice = folder / "whole" / "out", folder / "broken" / "out", random.Random(seed)
    status, errors, writes = run(words(whole), patches=patches)
    assert status == 0, errors
    mishaps = [*(only or STATUS)] * rounds
    dice.shuffle(mishaps)
    for mishap in mishaps:
        moment = dice.randint(1, max(writes // len(mishaps), 1))
        status, errors, _ = run(words(broken), mishap, moment, patches)
        assert status == STATUS[mishap] and "Traceback" not in errors, f"{mishap} at write {moment}: {errors}"
    status, errors, _ = run(words(broken), patches=patches)
    assert status == 0, errors
    expected, found = contents(whole, ignoring), contents(broken, ignoring)
    assert sorted(found) == sorted(expected)
    assert [name for name in expected if found[name] != expected[name]] == []
    return whole, broken


def contents(folder, ignoring=()):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.name.startswith(".lock"))
    return {path.relative_to(folder): not any(map(path.match, ignoring)) and path.read_bytes() for path in files}


def run(words, mishap=None, moment=0, patches=None):
    """One command in a process of its own, struck at its `moment`th file. Returns status, stderr and files written."""
    if sys.platform == "win32":
        pytest.skip("needs POSIX signals and limits")
    context = multiprocessing.get_context("forkserver")  # Imports torch once for all the runs.
    context.set_forkserver_preload(PRELOADED)
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(target=_child, args=([*map(str, words)], mishap, moment, patches or {}, writer))
    child.start()
    writer.close()
    errors, writes = "", 0
    with contextlib.suppress(EOFError):
        errors, writes = reader.recv()
    child.join()
    return child.exitcode, errors, writes


def _child(words, mishap, moment, patches, writer):
    import resource

    for address, value in patches.items():
        module, name = address.split(":")
        setattr(pkgutil.resolve_name(module), name, value)
    writes = 0

    def strike(event, arguments):
        nonlocal writes
        if event != "os.rename" or not Path(arguments[0]).name.startswith(PARTIAL):
            return
        writes += 1
        if mishap == "full disk" and writes == moment:  # From here on, writes fail after their first bytes.
            resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16))
        elif mishap and writes == moment:
            os.kill(os.getpid(), signal.SIGKILL if mishap == "kill" else signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A test run in the background inherits it ignored.
    sys.addaudithook(strike)
    sys.stdout, sys.stderr = io.StringIO(), io.StringIO()
    try:
        main(words)
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(2)
    finally:
        writer.send((sys.stderr.getvalue(), writes))
