"""Opening, inspecting and converting labelled data, and picking frames from footage."""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from oysterforge.shared.dataset import DatasetFolder, frame_name
from oysterforge.shared.files import replacing, write_json, write_text
from oysterforge.trainer.data.images import write_image
from oysterforge.trainer.labels.labelled import read_labelled

from . import Case, Command, kept, oysterforge, python

KINDS = ("rendered", "masks", "YOLO", "COCO", "VOC", "LabelMe", "CVAT", "VIA")
OYSTERS, CORNERS = 20, 16  # In each image.
RATE, CLIP_SECONDS = 30, 20


def seabed(height: int, width: int, seed: int = 0) -> np.ndarray:
    """Grey, with detail at every scale, as a real seabed has."""
    random = np.random.default_rng(seed)
    layers = (random.normal(0, 14, (height // cell + 2, width // cell + 2)) for cell in (4, 12, 36, 108))
    grey = sum(cv2.resize(layer.astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC) for layer in layers)
    return np.clip(120 + grey, 0, 255).astype(np.uint8)


def make_labelled(kind: str, count: int, side: int, root: Path) -> None:
    """Copies of one labelled picture."""
    angles = np.linspace(0, 2 * np.pi, CORNERS, endpoint=False)
    shares = np.random.default_rng(0).uniform(0.1, 0.9, (OYSTERS, 1, 2)) + 0.05 * np.c_[np.cos(angles), np.sin(angles)]
    outlines = (shares * side).round(2)
    instances = np.zeros((side, side), np.uint16)
    for number, outline in enumerate(outlines, 1):
        cv2.fillPoly(instances, [outline.astype(np.int32)], (number,))

    folder, (first, *others) = DatasetFolder(root), map(frame_name, range(count))
    files = [folder.image(first).with_suffix(".png" if kind == "rendered" else ".jpg")]
    write_image(files[0], np.dstack([seabed(side, side)] * 3))
    if kind == "rendered":
        files += [folder.instances(first), folder.frame(first)]
        write_image(files[1], instances)
        write_json(files[2], {})
        folder.format.write(folder.record, {})
    elif kind == "masks":
        files.append(folder.mask(first))
        write_image(files[1], instances > 0)
    elif kind in ("YOLO", "VOC", "LabelMe"):
        suffix, text = one_image(kind, outlines, side)
        files.append(root / "labels" / f"{first}{suffix}")
        write_text(files[1], text)
    else:
        suffix, text = all_images(kind, outlines, [f"{name}.jpg" for name in (first, *others)])
        write_text(root / f"labels{suffix}", text)
    for path in files:
        for name in others:
            tail = name.encode() * (path == files[0])  # Photos with the same bytes would count once.
            path.with_stem(name).write_bytes(path.read_bytes() + tail)


def one_image(kind: str, outlines: np.ndarray, side: int) -> tuple[str, str]:
    if kind == "YOLO":
        return ".txt", "".join(f"0 {' '.join(f'{v / side:.6f}' for v in outline.flat)}\n" for outline in outlines)
    if kind == "LabelMe":
        return ".json", json.dumps({"shapes": [{"label": "oyster", "points": o.tolist()} for o in outlines]}, indent=2)
    polygons = ("".join(f"<x{n}>{x}</x{n}><y{n}>{y}</y{n}>" for n, (x, y) in enumerate(o, 1)) for o in outlines)
    objects = "".join(f"<object><name>oyster</name><polygon>{polygon}</polygon></object>" for polygon in polygons)
    return ".xml", f"<annotation>{objects}</annotation>"


def all_images(kind: str, outlines: np.ndarray, names: list[str]) -> tuple[str, str]:
    if kind == "CVAT":
        shapes = "".join(f'<polygon label="oyster" points="{";".join(f"{x},{y}" for x, y in o)}"/>' for o in outlines)
        images = "".join(f'<image name="{name}">{shapes}</image>' for name in names)
        return ".xml", f"<annotations>{images}</annotations>"
    if kind == "VIA":
        shapes = [
            {"name": "polygon", "all_points_x": x, "all_points_y": y}
            for x, y in outlines.astype(int).transpose(0, 2, 1).tolist()
        ]
        regions = [{"shape_attributes": shape, "region_attributes": {"class": "oyster"}} for shape in shapes]
        return ".json", json.dumps({name: {"filename": name, "regions": regions} for name in names})
    entries = [{"category_id": 1, "segmentation": [outline.ravel().tolist()], "area": 99} for outline in outlines]
    document = {
        "categories": [{"id": 1, "name": "oyster"}],
        "images": [{"id": number, "file_name": name} for number, name in enumerate(names)],
        "annotations": [{"image_id": number, **entry} for number in range(len(names)) for entry in entries],
    }
    return ".json", json.dumps(document)


def labelled(kind: str, count: int, scratch: Path, side: int) -> Path:
    return kept(scratch / f"labelled-{kind}-{count}-{side}", partial(make_labelled, kind, count, side))


def film(path: Path, pictures: Iterable[np.ndarray], rate: int, **encoding: str) -> Path:
    """H.264, unless the file is there already."""
    import av  # Its start is no part of opening labels.

    if not path.exists():
        with replacing(path) as written, av.open(str(written), "w") as container:
            stream = container.add_stream("libx264", rate, options=encoding)
            for number, picture in enumerate(pictures):
                if not number:
                    stream.codec_context.height, stream.codec_context.width = picture.shape[:2]
                container.mux(
                    stream.encode(av.VideoFrame.from_ndarray(picture, "gray" if picture.ndim == 2 else "rgb24"))
                )
            container.mux(stream.encode())
    return path


def sweep() -> Iterator[np.ndarray]:
    ground, step = seabed(1080, 1920 + CLIP_SECONDS * RATE * 48), 48
    return (ground[:, left : left + 1920].copy() for left in range(0, CLIP_SECONDS * RATE * step, step))


def make_footage(minutes: int, path: Path) -> None:
    """One 1080p clip over and over, with a keyframe a second, as action cameras write."""
    import av

    clip = film(path.with_stem("clip"), sweep(), RATE, preset="superfast", g=str(RATE), b="5M")
    with av.open(str(path), "w") as container:
        stream = None
        for start in range(0, minutes * 60, CLIP_SECONDS):
            with av.open(str(clip)) as source:
                stream = stream or container.add_stream_from_template(source.streams.video[0])
                for packet in filter(lambda packet: packet.size, source.demux()):
                    shift = round(start / packet.time_base)
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    container.mux(packet)


def open_data(source: str) -> None:
    read_labelled(Path(source))


def opening(kind: str, count: int, scratch: Path, _: Path) -> Command:
    return python(open_data, labelled(kind, count, scratch, 64))


def inspecting(count: int, scratch: Path, out: Path) -> Command:
    return oysterforge("inspect", labelled("YOLO", count, scratch, 640), "--sheet", out.with_suffix(".jpg"))


def converting(kind: str, to: str, count: int, scratch: Path, out: Path) -> Command:
    return oysterforge("convert", labelled(kind, count, scratch, 640), "--to", to, "--out", out)


def picking(count: int, minutes: int, scratch: Path, out: Path) -> Command:
    video = kept(scratch / f"footage-{minutes}.mp4", partial(make_footage, minutes))
    return oysterforge("frames", video, "--count", count, "--out", out)


CASES = [
    *(Case(f"open labels, {kind}", "Python", "images", 500, 5000, partial(opening, kind)) for kind in KINDS),
    Case("inspect", "command line", "images", 20, 200, inspecting),
    *(
        Case(f"convert {kind} to {to}", "command line", "images", 10, 100, partial(converting, kind, to))
        for kind, to in (("YOLO", "COCO"), ("COCO", "VOC"), ("masks", "YOLO"))
    ),
    Case("frames, 20 from 1080p", "command line", "minutes", 1, 3, partial(picking, 20), level_memory=True),
    Case("frames, from 30 minutes", "command line", "frames", 2, 20, lambda count, *paths: picking(count, 30, *paths)),
]
