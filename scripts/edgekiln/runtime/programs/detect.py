"""The `detect` program: boxes for pictures, a video or a camera, from any back end."""

import argparse
import collections
import contextlib
import itertools
import json
import statistics
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, List, NamedTuple, Optional, Sequence, Tuple

from ..arrays import Array, Network
from ..backends.loading import open_backend
from ..bundle.manifest import read_manifest
from ..errors import KilnError
from ..tasks.detection.boxes import Detection
from ..tasks.detection.decode import SCORE_THRESHOLD, decode
from ..tasks.detection.draw import draw
from ..tasks.pictures import prepare
from ..tasks.spec import Spec
from .media import MediaSource, find_sources, open_drawing, open_frames, plan_outputs

if TYPE_CHECKING:
    from typing import Deque

_STAGES = ("prepare", "network", "decode")
_TIMES_KEPT = 10_000  # a camera may run for weeks


class Options(NamedTuple):
    sources: Sequence[str]
    output: Optional[Path] = None
    json: bool = False
    threshold: float = SCORE_THRESHOLD
    nms: Optional[float] = None
    frames: Optional[int] = None
    repeat: int = 1


def main(folder: Path, arguments: List[str]) -> None:
    parser = argparse.ArgumentParser(prog="detect", description="Find objects with this bundle's model.")
    add = parser.add_argument
    add("sources", nargs="+", metavar="SOURCE", help="a picture, a folder of pictures, a video, or a camera's number")
    add("-o", "--output", type=Path, help="draw the boxes into this file, or for several sources this folder")
    add("--json", action="store_true", help="print one line of JSON for each picture or frame")
    add("--threshold", type=float, default=SCORE_THRESHOLD, help="the score that a box must pass (%(default)s)")
    add("--nms", type=float, help="the overlap above which a box is dropped (the model's own)")
    add("--frames", type=int, metavar="N", help="stop a video or a camera after N frames")
    add("--repeat", type=int, default=1, metavar="N", help="run each picture N times, to measure latency")
    options = Options(**vars(parser.parse_args(arguments)))
    manifest = read_manifest(folder)
    run(options, Spec.from_json(manifest["detector"]), open_backend(folder, manifest))


def run(options: Options, spec: Spec, network: Network) -> None:
    """Print the boxes of each source on standard output, and the latency on standard error."""
    _check(options)
    sources = find_sources(options.sources)
    detector = _TimedDetector(options, spec, network)
    for source, output in zip(sources, plan_outputs(sources, options.output)):
        with contextlib.ExitStack() as stack:
            frames, rate = stack.enter_context(open_frames(source))
            add_frame = stack.enter_context(open_drawing(output, rate)) if output else None
            if source.kind == "camera":  # Ctrl-C is how a camera's run ends, so the recording is kept
                stack.enter_context(contextlib.suppress(KeyboardInterrupt))
            for number, frame in enumerate(itertools.islice(frames, options.frames)):
                found = detector.detect(frame)
                if options.json:
                    print(_as_json(source, number, frame, found, spec, detector.times[-1]), flush=True)
                else:
                    print(_as_text(source, number, found, spec), flush=True)
                if add_frame:
                    add_frame(draw(frame, found, spec.labels))
    if detector.times:
        print(detector.latency(), file=sys.stderr)


def _check(options: Options) -> None:
    for flag, fraction in (("--threshold", options.threshold), ("--nms", options.nms)):
        if not 0 <= fraction <= 1:
            raise KilnError(f"{flag} is {fraction:g}, but must be from 0 to 1.")
    for flag, count in (("--frames", options.frames), ("--repeat", options.repeat)):
        if count is not None and count < 1:
            raise KilnError(f"{flag} is {count}, but must be 1 or more.")


class _TimedDetector:
    def __init__(self, options: Options, spec: Spec, network: Network) -> None:
        self.options, self.spec, self.network = options, spec, network
        self.times: Deque[Tuple[float, ...]] = collections.deque(maxlen=_TIMES_KEPT)

    def detect(self, frame: Array) -> List[Detection]:
        size = frame.shape[1], frame.shape[0]
        for _ in range(self.options.repeat):
            marks = [time.perf_counter()]
            pixels = prepare(frame, self.spec)
            marks.append(time.perf_counter())
            outputs = self.network(pixels)
            marks.append(time.perf_counter())
            found = decode(outputs, self.spec, size, self.options.threshold, self.options.nms)
            marks.append(time.perf_counter())
            self.times.append(tuple(1000 * (end - start) for start, end in zip(marks, marks[1:])))
        return found

    def latency(self) -> str:
        warm = list(self.times)[1:]
        runs = warm or list(self.times)
        stages = ", ".join(f"{name} {statistics.median(times):.1f}" for name, times in zip(_STAGES, zip(*runs)))
        method = f"median of {len(warm)} after the first run" if warm else "one cold run; try --repeat 20"
        return f"Latency: {statistics.median(sum(run) for run in runs):.1f} ms ({stages}); {method}."


def _as_text(source: MediaSource, number: int, found: Sequence[Detection], spec: Spec) -> str:
    place = source.name if source.kind == "picture" else f"{source.name}, frame {number}"
    lines = [f"{place}: {len(found)} {'box' if len(found) == 1 else 'boxes'}"]
    longest = max((len(spec.labels[one.class_id]) for one in found), default=0)
    for one in found:
        box = "left {:4.0f}  top {:4.0f}  width {:4.0f}  height {:4.0f}".format(*one.box)
        lines.append(f"  {spec.labels[one.class_id]:{longest}}  {one.score:.3f}  {box}")
    return "\n".join(lines)


def _as_json(
    source: MediaSource, number: int, frame: Array, found: Sequence[Detection], spec: Spec, times: Sequence[float]
) -> str:
    detections = [
        {
            "class_id": one.class_id,
            "label": spec.labels[one.class_id],
            "score": round(one.score, 6),
            "box": [round(value, 2) for value in one.box],
        }
        for one in found
    ]
    return json.dumps(
        {
            "source": source.name,
            "frame": number,
            "size": [frame.shape[1], frame.shape[0]],
            "detections": detections,
            "milliseconds": {name: round(value, 2) for name, value in zip(_STAGES, times)},
        }
    )
