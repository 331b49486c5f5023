"""What Cycles can render and denoise with."""

import importlib
from typing import Any

import bpy

from ..shared.errors import UserError
from .narrowing import current_context


def cycles_preferences() -> Any:
    """Cycles is an add-on, so its classes are not in Blender's API stubs."""
    addons = current_context().preferences.addons
    if "cycles" not in addons:
        raise UserError("Cycles is turned off. Enable 'Cycles Render Engine' under Preferences > Add-ons.")
    return addons["cycles"].preferences


def has_denoiser() -> bool:
    return importlib.import_module("_cycles").with_openimagedenoise


def gpus(kind: str) -> list[Any]:
    """The GPUs of a kind in `batch.device`, and none for the CPU. A kind that is absent is refused."""
    if kind == "cpu":
        return []
    preferences = cycles_preferences()
    built_in = [entry[0] for entry in preferences.get_device_types(bpy.context)]
    devices = preferences.get_devices_for_type(kind.upper()) if kind.upper() in built_in else []
    found = [device for device in devices if device.type == kind.upper()]
    if not found:
        raise UserError(f"Blender finds no {kind} device. Install the card's driver, or set the device to cpu.")
    return found
