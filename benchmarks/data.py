"""Speed of reading labels and picking frames, as ratios within one run.

    python benchmarks/data.py SCRATCH [--only labels|frames]

SCRATCH keeps the generated datasets and footage (about 3 GB) for the next run. Exits with 1 if a target is missed.
"""

import argparse
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import av
import cv2
import numpy as np

from oysterforge.shared.dataset import FORMAT, DatasetFolder, frame_name
from oysterforge.shared.files import replacing, write_json, write_text
from oysterforge.trainer.data.images import read_image, write_image
from oysterforge.trainer.data.labelled import read_labelled
from oysterforge.trainer.data.video import open_dives

CLIP_SECONDS = 120
RATE = 30


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def meets(name: str, ratio: float, most: float) -> bool:
    print(f"{name}: {ratio:.3f} (target: at most {most}){'' if ratio <= most else '  MISSED'}")
    return ratio <= most


def seabed(height: int, width: int) -> np.ndarray:
    """Detail at every scale, as a real seabed has."""
    rng = np.random.default_rng(0)
    layers = (rng.normal(0, 14, (height // cell, width // cell)).astype(np.float32) for cell in (4, 12, 36, 108))
    grey = sum(cv2.resize(layer, (width, height), interpolation=cv2.INTER_CUBIC) for layer in layers)
    return np.clip(120 + grey, 0, 255).astype(np.uint8)


def make_labelled(root: Path, kind: str, count: int) -> Path:
    """Copies of one frame with 20 oysters."""
    if root.exists():
        return root
    dataset = DatasetFolder(root.with_name(f"{root.name}-partial"))
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    centres = np.random.default_rng(0).uniform(0.1, 0.9, (20, 1, 2))
    outlines = centres + 0.05 * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    instances = np.zeros((256, 256), np.uint16)
    for number, outline in enumerate(outlines, 1):
        cv2.fillPoly(instances, [(outline * 256).astype(np.int32)], (number,))

    first = frame_name(0)
    image = dataset.image(first)
    write_image(image, np.dstack([seabed(256, 256) // 32 * 32] * 3).clip(96, 128))
    if kind == "yolo":
        labels = [dataset.root / "labels" / f"{first}.txt"]
        write_text(labels[0], "".join(f"0 {' '.join(f'{v:.6f}' for v in outline.flat)}\n" for outline in outlines))
    elif kind == "masks":
        labels = [dataset.mask(first)]
        write_image(labels[0], instances > 0)
    else:
        labels = [dataset.instances(first), dataset.frame(first)]
        write_image(labels[0], instances)
        write_json(labels[1], {})
        write_json(dataset.record, {"format": FORMAT})
    for path in (image, *labels):
        for index in range(1, count):
            shutil.copyfile(path, path.with_stem(frame_name(index)))
    return dataset.root.rename(root)


def time_labels(scratch: Path) -> list[bool]:
    results = []
    for kind in ("dataset", "yolo", "masks"):
        small, large = (make_labelled(scratch / f"{kind}-{count}", kind, count) for count in (5_000, 50_000))
        opening = [min(timed(lambda root=root: read_labelled(root)) for _ in range(3)) for root in (small, large)]
        samples = read_labelled(small).samples[:500]
        loading = timed(lambda samples=samples: [(read_image(s.image), s.load_labels()) for s in samples]) / 500
        print(f"{kind}: opens 5,000 frames in {opening[0]:.1f} s, 50,000 in {opening[1]:.1f} s")
        print(f"  loading one: {loading * 1000:.1f} ms")
        results.append(meets("  opening 50,000 over loading them", opening[1] / (loading * 50_000), 0.1))
        results.append(meets("  opening 50,000 over opening 5,000", opening[1] / opening[0], 13))
    return results


def make_clip(path: Path) -> Path:
    """1080p H.264 with a keyframe a second, as action cameras write, sweeping over a large seabed."""
    if path.exists():
        return path
    ground = seabed(6_000, 12_000)
    with replacing(path) as partial, av.open(partial, "w") as container:
        stream = container.add_stream("libx264", RATE, options={"preset": "superfast", "g": str(RATE)})
        stream.width, stream.height, stream.bit_rate = 1920, 1080, 5_000_000
        planes = np.full((1620, 1920), 120, np.uint8)
        for index in range(CLIP_SECONDS * RATE):
            lane, along = divmod(index * 24, 10_000)
            left, top = 10_000 - along if lane % 2 else along, lane * 540
            planes[:1080] = ground[top : top + 1080, left : left + 1920]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(stream.encode())
    return path


def repeat_clip(clip: Path, path: Path, times: int) -> Path:
    if path.exists():
        return path
    with replacing(path) as partial, av.open(partial, "w") as container:
        stream = None
        for turn in range(times):
            with av.open(clip) as source:
                stream = stream or container.add_stream_from_template(source.streams.video[0])
                for packet in filter(lambda packet: packet.size, source.demux()):
                    assert packet.pts is not None and packet.dts is not None
                    shift = round(turn * CLIP_SECONDS / packet.time_base)
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    container.mux(packet)
    return path


def time_frames(scratch: Path) -> list[bool]:
    def pick(video: Path) -> float:
        shutil.rmtree(scratch / "frames", ignore_errors=True)
        command = [sys.executable, "-m", "oysterforge.trainer", "frames", video, "--out", scratch / "frames"]
        return timed(lambda: subprocess.run([*command, "--count", "100"], check=True))

    clip = make_clip(scratch / "clip.mp4")
    short, long = (pick(repeat_clip(clip, scratch / f"{times * 2}-minutes.mp4", times)) for times in (3, 31))
    shortest = pick(clip)
    decoding = timed(lambda: sum(1 for _ in open_dives([clip])[0].frames()))
    print(f"100 frames of 1080p: from 2 minutes in {shortest:.1f} s, 6 in {short:.1f} s, 62 in {long:.1f} s")
    print(f"streaming every frame: {CLIP_SECONDS * RATE / decoding:.0f} a second")
    return [
        meets("  picking from an hour over decoding it", long / (decoding * 31), 0.1),
        meets("  picking from an hour over picking from 6 minutes", long / short, 2),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--only", choices=("labels", "frames"))
    arguments = parser.parse_args()
    parts = {"labels": time_labels, "frames": time_frames}
    results = [met for name, part in parts.items() if arguments.only in (None, name) for met in part(arguments.scratch)]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
