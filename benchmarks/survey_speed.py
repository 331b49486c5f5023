"""How long a survey of real video takes, against its playing time, without start-up and the overlay video.

    python benchmarks/survey_speed.py CLIP [--scratch DIR] [--model RUN] [--fast] [--set altitude=1.2 fov=66 ...]
    python benchmarks/survey_speed.py --tiny

The clip is played forwards and backwards for a minute, at a camera's bit rate. That covers the same ground again and
again, so the clip is timed on its own too, where all ground is new. Exits with 1 if the minute takes over a minute.
"""

import argparse
import ast
import sys
import tempfile
import time
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from cases.data import film
from cases.survey import FRAME_WIDTH, flight, reef

from oysterforge.shared.files import replacing
from oysterforge.trainer.commands import options
from oysterforge.trainer.data.video import open_dives
from oysterforge.trainer.segmentation.segmenter import Segmenter
from oysterforge.trainer.survey.run import survey

SECONDS, RATE = 60, 30
ENCODING = {"preset": "superfast", "b": "45M", "g": str(RATE), "bf": "0"}  # As a GoPro writes 1080p.


def looped(clip: Path, seconds: float, path: Path) -> Path:
    """One way there and back is encoded, and its packets are repeated."""
    if path.exists():
        return path
    frames = list(open_dives([clip])[0].frames())
    cycle = film(
        path.with_stem(f"{clip.stem}-cycle"), (frame.rgb() for frame in frames + frames[-2:0:-1]), RATE, **ENCODING
    )
    with replacing(path) as written, av.open(str(written), "w") as out:
        with av.open(str(cycle)) as source:
            stream = out.add_stream_from_template(source.streams.video[0])
            packets = [(bytes(packet), packet.is_keyframe) for packet in source.demux(video=0) if packet.size]
        for number in range(round(seconds * RATE)):
            content, is_keyframe = packets[number % len(packets)]
            packet = av.Packet(content)
            packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, RATE), is_keyframe
            packet.pts = packet.dts = number
            out.mux(packet)
    return path


def timed(video: Path, model: Segmenter, given: dict[str, Any]) -> float:
    """The wall time over the playing time."""
    plays = open_dives([video])[0].duration
    with tempfile.TemporaryDirectory() as out:
        wall, cpu = time.perf_counter(), time.process_time()
        summary = survey(video, Path(out, "survey"), model=model, overlay=False, **given).summary
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(
        f"{video.name} plays for {plays:.1f} s and took {wall:.1f} s, with {cpu:.1f} s of processor time, "
        f"for {summary['frames']['counted']} keyframes in {summary['segments']} segments."
    )
    return wall / plays


def option(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    with suppress(ValueError, SyntaxError):
        return name, ast.literal_eval(value)
    return name, value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clip", type=Path, nargs="?", help="a few seconds of video at 30 frames a second")
    parser.add_argument("--scratch", type=Path, help="keeps the looped video for the next run")
    parser.add_argument("--set", type=option, nargs="+", default=[], metavar="NAME=VALUE", help="options of `survey`")
    parser.add_argument("--tiny", action="store_true", help="only check that this runs, on a generated clip")
    options.add_model(parser)
    arguments = parser.parse_args()
    if not (arguments.clip or arguments.tiny):
        parser.error("give a clip")
    model = Segmenter.load(arguments.model, arguments.device, arguments.fast, float32=True)
    model(np.zeros((64, 64, 3), np.uint8))  # The first call loads the encoder.
    with tempfile.TemporaryDirectory() as temporary:
        scratch = arguments.scratch or Path(temporary)
        clip = arguments.clip or film(scratch / "clip.mp4", flight(reef, 320, RATE, 1), RATE)
        loop = looped(clip, 2 if arguments.tiny else SECONDS, scratch / f"{clip.stem}-looped.mp4")
        given = dict(arguments.set) if arguments.clip else {"frame_width": FRAME_WIDTH}
        timed(clip, model, given)
        sys.exit(int(timed(loop, model, given) > 1 and not arguments.tiny))


if __name__ == "__main__":
    main()
