# Blender builds this module as it starts, so pyright cannot see into it.
from typing import Any

def __getattr__(name: str) -> Any: ...
