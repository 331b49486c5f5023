"""The `oysterforge` command."""

import argparse
import atexit
import gc
import importlib
import io
import pkgutil
import sys
import warnings
from collections.abc import Sequence

from ..shared.errors import exit_status
from ..shared.version import VERSION
from . import commands


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="oysterforge",
        description="Render labelled oyster reefs and train a segmenter for real footage.",
        epilog="New here? `oysterforge app` counts your footage, and `oysterforge run --out demo` shows every stage.",
    )
    parser.add_argument("--version", action="version", version=f"oysterforge {VERSION}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in pkgutil.iter_modules(commands.__path__):
        if module.name != "options":
            importlib.import_module(f"{commands.__name__}.{module.name}").add_parser(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    # PyTorch is made of so many objects that sweeping them takes a quarter of a short command, at import and at exit.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)
    warnings.filterwarnings("ignore", "Image size .* exceeds limit")  # Pillow's, from 89 megapixels. We have our own.
    if isinstance(sys.stdout, io.TextIOWrapper):  # Redirected on Windows, it cannot hold every name.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = build_parser().parse_args(argv)
    if status := exit_status(lambda: arguments.handler(arguments)):
        sys.exit(status)
