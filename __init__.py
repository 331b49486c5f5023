"""Grow labelled oyster reefs in Blender, train a segmenter on them, and count oysters in real footage.

`__init__.pyi` lists the interface. Each name loads when it is first used, so importing this costs nothing.
"""

import lazy_loader

from .shared.version import VERSION

__version__ = VERSION
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
