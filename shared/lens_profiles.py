"""Calibration files of OpenCV, ROS, Kalibr, COLMAP and Gyroflow, as a `Lens`."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import BadZipFile

import numpy as np

from .errors import UserError
from .lens import Lens, Model

_FORMATS = "Give a calibration from OpenCV, ROS, Kalibr, COLMAP or Gyroflow."
# Field names as the tools and their tutorials write them, in lower case and without underscores
_MATRIX = ("cameramatrix", "intrinsicmatrix", "intrinsics", "mtx", "k")
_DISTORTION = ("distortioncoefficients", "distortioncoeffs", "distcoeffs", "distcoeff", "distortion", "dist", "d")
_SIZE = ("resolution", "imagesize", "cameraresolution", "size", "dim")
_MODELS: dict[str, Model] = {
    **dict.fromkeys(
        ("", "none", "pinhole", "plumb_bob", "rational_polynomial", "radtan", "opencv_standard"), "pinhole"
    ),
    **dict.fromkeys(("fisheye", "equidistant", "equi", "opencv_fisheye"), "fisheye"),
}
_COLMAP_PARAMETERS = {
    "SIMPLE_PINHOLE": "f cx cy",
    "PINHOLE": "fx fy cx cy",
    "SIMPLE_RADIAL": "f cx cy k1",
    "RADIAL": "f cx cy k1 k2",
    "OPENCV": "fx fy cx cy k1 k2 p1 p2",
    "FULL_OPENCV": "fx fy cx cy k1 k2 p1 p2 k3 k4 k5 k6",
    "SIMPLE_RADIAL_FISHEYE": "f cx cy k1",
    "RADIAL_FISHEYE": "f cx cy k1 k2",
    "OPENCV_FISHEYE": "fx fy cx cy k1 k2 k3 k4",
}


def load_lens(path: str | Path) -> Lens:
    """The lens at the size that it was calibrated at. Of several cameras in one file, the first."""
    path = Path(path)
    if not path.is_file():
        raise UserError(f"The lens profile {path} does not exist. Check the path.")
    try:
        return _read(path)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except (ValueError, TypeError, LookupError, AttributeError, EOFError, BadZipFile, ElementTree.ParseError) as error:
        raise UserError(f"{path} cannot be read as a lens profile ({error}). {_FORMATS}") from None


def _read(path: Path) -> Lens:
    if path.suffix.lower() == ".npz":
        with np.load(path) as arrays:
            return _from_opencv({name: arrays[name].tolist() for name in arrays.files})
    text = path.read_text(encoding="utf-8-sig").strip()
    if text.startswith("<"):
        root = ElementTree.fromstring(text)
        return _from_opencv({node.tag: node.findtext("data") or " ".join(node.itertext()) for node in root})
    if text.startswith("{"):
        return _from_json(json.loads(text))
    if camera := re.search(r"^\d+\s+([A-Z_]+)\s+(\d+)\s+(\d+)\s(.*)", text, re.MULTILINE):
        model, width, height, numbers = camera.groups()
        parameters = dict(zip(_colmap_parameters(model), map(float, numbers.split()), strict=True))
        return _from_colmap(model, int(width), int(height), parameters)
    return _from_opencv(_yaml_fields(text))


def _from_json(profile: dict[str, Any]) -> Lens:
    if "fisheye_params" in profile:
        return _from_gyroflow(profile)
    if "distorted" in profile:  # DeepReefMap's wrapper around a COLMAP camera
        camera, (width, height) = profile["distorted"], profile["rectified_pinhole"]["image_size"]
        return _from_colmap(camera["model"], width, height, camera["params"])
    if "fx" in profile:
        profile = {"intrinsics": [profile[name] for name in ("fx", "fy", "cx", "cy")]} | profile
        names = (
            ("k1", "k2", "k3", "k4") if _model(_normalised(profile)) == "fisheye" else ("k1", "k2", "p1", "p2", "k3")
        )
        profile = {"d": [profile.get(name, 0) for name in names]} | profile
    return _from_opencv(
        {key: value.get("data") if isinstance(value, dict) else value for key, value in profile.items()}
    )


def _from_gyroflow(profile: dict[str, Any]) -> Lens:
    stretches = {profile.get(f"input_{side}_stretch") or 1 for side in ("horizontal", "vertical")}
    if profile.get("digital_lens") or stretches != {1}:
        raise UserError("This profile is for a stretched mode, such as SuperView. Use a Wide or Linear one.")
    size, model = profile["calib_dimension"], profile.get("distortion_model") or "opencv_fisheye"
    return _from_opencv(profile["fisheye_params"] | {"size": (size["w"], size["h"]), "model": model})


def _colmap_parameters(model: str) -> list[str]:
    if model not in _COLMAP_PARAMETERS:
        raise UserError(f"COLMAP's {model} model is not one of OpenCV's. Calibrate with OPENCV or OPENCV_FISHEYE.")
    return _COLMAP_PARAMETERS[model].split()


def _from_colmap(model: str, width: int, height: int, parameters: Mapping[str, float]) -> Lens:
    distortion = tuple(parameters[name] for name in _colmap_parameters(model) if name[0] in "kp")
    fx, fy = (parameters[name if name in parameters else "f"] for name in ("fx", "fy"))
    cx, cy = parameters["cx"] - 0.5, parameters["cy"] - 0.5  # COLMAP's pixel centres lie on halves
    return Lens(int(width), int(height), fx, fy, cx, cy, distortion, "fisheye" if "FISHEYE" in model else "pinhole")


def _from_opencv(written: Mapping[str, Any]) -> Lens:
    fields = _normalised(written)
    matrix = _numbers(fields, _MATRIX)
    if len(matrix) not in (4, 9):
        raise UserError(f"It holds no camera_matrix of 3 × 3 numbers. {_FORMATS}")
    if len(matrix) == 9 and not matrix[2] and not matrix[5]:  # MATLAB and Open3D write it by columns
        matrix = np.reshape(matrix, (3, 3)).T.ravel().tolist()
    fx, fy, cx, cy = matrix if len(matrix) == 4 else (matrix[i] for i in (0, 4, 2, 5))
    size = _numbers(fields, ("imagewidth", "width")) + _numbers(fields, ("imageheight", "height"))
    size = size or _numbers(fields, _SIZE)
    if len(size) != 2:
        raise UserError("It does not give the size of the calibration pictures. Add image_width and image_height.")
    if not (0 < cx < size[0] and 0 < cy < size[1]):
        raise UserError("Its principal point lies outside the picture. Check image_width and image_height.")
    if not fields.keys() & _DISTORTION:
        raise UserError("It holds no distortion_coefficients. Add them, as zeros if the lens has no distortion.")
    distortion, model = tuple(_numbers(fields, _DISTORTION)), _model(fields, len(_numbers(fields, _DISTORTION)))
    return Lens(int(size[0]), int(size[1]), fx, fy, cx, cy, distortion, model)


def _model(fields: Mapping[str, Any], coefficients: int = 0) -> Model:
    if fields.get("cameramodel") in ("omni", "ds", "eucm"):
        raise UserError(f"Kalibr's {fields['cameramodel']} model is not one of OpenCV's. Calibrate it as pinhole-equi.")
    if "fisheyemodel" in fields:  # OpenCV's calibration sample
        return "fisheye" if _numbers(fields, ("fisheyemodel",)) == [1] else "pinhole"
    name = str(fields.get("distortionmodel") or fields.get("model") or "").strip().lower()
    if name not in _MODELS:
        raise UserError(f"The distortion model '{name}' is not one of OpenCV's. Calibrate as pinhole or fisheye.")
    if not name and coefficients == 4 and any(_numbers(fields, _DISTORTION)[2:]):
        raise UserError("Four coefficients fit both of OpenCV's models. Add distortion_model: pinhole, or fisheye.")
    return _MODELS[name]


def _normalised(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {key.lower().replace("_", ""): value for key, value in fields.items()}


def _numbers(fields: Mapping[str, Any], names: tuple[str, ...]) -> list[float]:
    """Those of the first of these fields that is there."""
    value = next((fields[name] for name in names if fields.get(name) is not None), [])
    if isinstance(value, str):
        with suppress(ValueError):  # Keeps nan and inf, which a lens then refuses
            return [float(word) for word in re.split(r"[\s,\[\]]+", re.sub(r"(?<!\S)-(?=\s)", "", value)) if word]
        raise UserError(f"'{value.strip():.40}' is not a list of numbers. Export the calibration again.")
    return np.ravel(np.array(value, float)).tolist()


def _yaml_fields(text: str) -> dict[str, str]:
    """The text under each key. Blender has no YAML library, and OpenCV's dialect is not valid YAML in any case."""
    text = re.sub(r"#.*|!!\S+|[\"']", "", text)
    _, *parts = re.split(r"(?:^|(?<=[{,]))\s*([A-Za-z_]\w*)\s*:", text, flags=re.MULTILINE)
    fields: dict[str, str] = {}
    matrix = ""
    for key, value in zip(parts[::2], (part.strip(" \n{},") for part in parts[1::2]), strict=True):
        if key == "data":
            fields[matrix] = fields.get(matrix) or value
        elif key not in ("rows", "cols", "dt"):
            matrix = key
            fields.setdefault(key, value)
    return fields
