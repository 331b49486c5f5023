"""Surveys of rendered transects against their truth.

    python benchmarks/survey.py SCRATCH [--seed 9001] [--masks true|model] [--model RUN] [--scale telemetry|constant]
                                        [--estimate-camera]
    python benchmarks/survey.py --tiny

The camera hovers, drifts back, turns round, rises and sinks, and three frames are blurred. SCRATCH keeps the renders
(seven minutes on one core) for the next run. Exits with 1 if a target is missed.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from cases.data import film

from oysterforge.shared.dataset import DatasetFolder
from oysterforge.shared.distortion import BarrelDistortion
from oysterforge.shared.files import read_json, write_text
from oysterforge.shared.view import View, pixel_centres
from oysterforge.trainer.commands import options
from oysterforge.trainer.data.images import read_image
from oysterforge.trainer.data.scaling import resized
from oysterforge.trainer.segmentation.detections import Detections
from oysterforge.trainer.segmentation.segmenter import Segmenter
from oysterforge.trainer.survey.options import SurveyOptions
from oysterforge.trainer.survey.run import survey

CAMERAS = (0, 0), (30, 0.1), (45, 0.2)  # Tilt and distortion.
SETTINGS = (
    "transect.enabled=true transect.length_m=2.5 transect.step_mm=50 transect.surge=1.6 transect.heave=0.2 "
    "camera.scale=15 camera.field_of_view=60 render.depth=true"
)
RATE = 5  # Frames a second, which makes 0.25 m/s on average.
DROPOUT = range(24, 27)
CELL = 0.004  # Metres.
TARGETS = {"true": {"count": 0.03, "area": 0.05}, "model": {"density": 0.15, "median": 0.1}}


def render(out: Path, seed: int, tilt: float, distortion: float, is_tiny: bool = False) -> DatasetFolder:
    settings = [*SETTINGS.split(), f"camera.tilt={tilt}", f"camera.distortion={distortion}"]
    settings += ["transect.length_m=0.2"] * is_tiny
    frames = ("--count=4", "--size=192x144") if is_tiny else ("--count=72", "--size=384x288")
    if not DatasetFolder(out).contact_sheet.exists():
        words = ["render", str(out), *frames, f"--seed={seed}", "--workers=1"]
        subprocess.run(
            [sys.executable, "-m", "oysterforge.trainer", *words, *(f"--set={s}" for s in settings)], check=True
        )
    return DatasetFolder(out)


def read_map(path: Path) -> np.ndarray:
    return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)


@dataclass(frozen=True)
class Truth:
    """From the renderer's cameras, depth maps and oyster poses. It uses none of the survey's code."""

    figures: dict[str, float]
    altitudes: list[float]  # Above the mean of the surface in view, as an altimeter reads it.
    field_of_view: float

    @classmethod
    def of(cls, folder: DatasetFolder, left_out: Container[int]) -> "Truth":
        oysters = read_json(folder.transect)["oysters"]
        centres = np.array([oyster["pose"] for oyster in oysters])[:, :3, 3]
        ids, centred = np.array([oyster["id"] for oyster in oysters]), np.zeros(len(oysters), bool)
        seen, altitudes, footprints, field_of_view = set(), [], [], 0.0
        steepest = np.cos(np.radians(SurveyOptions().far_field))
        for number, name in enumerate(folder.complete_frames()):
            camera = read_json(folder.frame(name))["camera"]
            size = camera["width"], camera["height"]
            view, lens = (
                View(np.array(camera["pose"]), camera["focal_px"], camera["centre_px"], *size),
                BarrelDistortion(camera["distortion"], *size),
            )
            half_width = lens.to_pinhole(np.array([size[0], size[1] / 2]))[0] - size[0] / 2
            field_of_view = 2 * float(np.degrees(np.arctan(half_width / view.focal)))
            rays = view.rays(lens.to_pinhole(pixel_centres(*size)))
            near = -rays[..., 2] > steepest * np.linalg.norm(rays, axis=-1)
            altitudes.append(float(np.mean((-rays[..., 2] * read_map(folder.depth(name)) / 1000)[near])))
            if number in left_out:
                continue
            rim = max(cv2.findContours(near.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)[:, 0]
            edge = rays[rim[:, 1], rim[:, 0]]
            footprints.append(view.position[:2] - edge[:, :2] / edge[:, 2:] * altitudes[-1])
            seen |= set(read_map(folder.instances(name))[near].tolist()) - {0}
            x, y = np.floor(lens.from_pinhole(view.project(centres))).clip(-1, size).astype(int).T
            centred |= np.pad(near, 1)[y + 1, x + 1]
        corner, far_corner = (extreme(np.concatenate(footprints), axis=0) for extreme in (np.min, np.max))
        union = np.zeros(((far_corner - corner) / CELL * 4 + 2).astype(int)[::-1], np.uint8)
        for footprint in footprints:
            cv2.fillPoly(union, [((footprint - corner) / CELL * 4).round().astype(np.int32)], (1,))
        counted = centred & np.isin(ids, list(seen))
        area, heights = union.sum() * (CELL / 4) ** 2, np.array([oyster["size_mm"][0] for oyster in oysters])
        figures = {"count": counted.sum(), "seen": len(seen), "area": area, "density": counted.sum() / area}
        return cls(figures | {"median": float(np.median(heights[counted]))}, altitudes, field_of_view)


class TrueMasks:
    """Stands in for the model: it recognises a frame, and answers with the renderer's labels, numbered afresh."""

    measured, label_rule = None, "The renderer's labels."

    def __init__(self, folder: DatasetFolder) -> None:
        self.folder, self.names, self.identity = folder, folder.complete_frames(), {"model": "true masks"}
        self.pictures = [read_image(folder.image(name)) for name in self.names]

    def __call__(self, image: np.ndarray, oyster_px: float | None = None) -> Detections:
        image = resized(image, *self.pictures[0].shape[:2])
        name = self.names[np.argmin([cv2.norm(image, picture) for picture in self.pictures])]
        labels = read_map(self.folder.instances(name))
        ids = np.union1d(labels, [0])
        return Detections(np.searchsorted(ids, labels).astype(np.int32), np.ones(len(ids) - 1), 0)


def surveyed(
    folder: DatasetFolder, truth: Truth, camera: dict[str, Any], model: Any, scale: str, out: Path
) -> dict[str, float]:
    pictures = (read_image(folder.image(name)) for name in folder.complete_frames())
    spoilt = (cv2.blur(picture, (25, 25)) if number in DROPOUT else picture for number, picture in enumerate(pictures))
    video, log = film(folder.root.with_suffix(".mp4"), spoilt, RATE, crf="18"), folder.root.with_suffix(".csv")
    write_text(
        log, "time,altitude_m\n" + "".join(f"{n / RATE},{metres:.3f}\n" for n, metres in enumerate(truth.altitudes))
    )
    altitude = log if scale == "telemetry" else float(np.mean(truth.altitudes))
    given = {"fov": truth.field_of_view, "fov_in": "water", "overlay": False, "altitude": altitude, **camera}
    shutil.rmtree(out, ignore_errors=True)
    summary = survey(video, out, model=model, **given).summary
    print(f"  {summary['frames']['counted']} keyframes in {summary['segments']} segments", *summary["warnings"])
    camera = summary["dives"][0]["camera"]
    print(f"  tilt: {camera['tilt']}°, unseen: {camera['unseen_share']:.1%}")
    return {
        "count": summary["oysters"],
        "seen": summary["oysters_seen"],
        "area": summary["area_m2"],
        "density": summary["density_per_m2"]["value"],
        "median": (summary["shell_height_mm"] or {"median": np.nan})["median"],
    }


def compare(arguments: argparse.Namespace, scratch: Path) -> bool:
    """Whether a target was missed."""
    segmenter = arguments.masks == "model" and Segmenter.load(arguments.model, arguments.device, arguments.fast)
    missed = False
    for seed, (tilt, distortion) in enumerate(CAMERAS[:1] if arguments.tiny else CAMERAS, arguments.seed):
        print(f"Seed {seed}, tilt {tilt}°, distortion {distortion}")
        folder = render(scratch / str(seed), seed, tilt, distortion, arguments.tiny)
        truth, out = Truth.of(folder, DROPOUT), scratch / f"{seed}-{arguments.masks}"
        camera = {} if arguments.estimate_camera else {"tilt": tilt, "distortion": distortion}
        for name, value in surveyed(
            folder, truth, camera, segmenter or TrueMasks(folder), arguments.scale, out
        ).items():
            error, most = value / truth.figures[name] - 1, TARGETS[arguments.masks].get(name)
            verdict = f" (target: within {most:.0%}){'' if abs(error) <= most else '  MISSED'}" if most else ""
            print(f"  {name}: {value:.4g} for {truth.figures[name]:.4g}, {error:+.1%}{verdict}")
            missed |= verdict.endswith("MISSED")
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path, nargs="?")
    parser.add_argument("--seed", type=int, default=9001, help="of the first of the three transects")
    parser.add_argument("--masks", choices=list(TARGETS), default="true")
    parser.add_argument("--scale", choices=("telemetry", "constant"), default="telemetry")
    parser.add_argument("--estimate-camera", action="store_true", help="leave out the tilt and the distortion")
    parser.add_argument("--tiny", action="store_true", help="only check that this runs, on four small frames")
    options.add_model(parser)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        missed = compare(arguments, arguments.scratch or Path(temporary))
    sys.exit(int(missed and not arguments.tiny))


if __name__ == "__main__":
    main()
