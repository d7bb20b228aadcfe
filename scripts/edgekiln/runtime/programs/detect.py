"""The `detect` program: a model's results for pictures, a video or a camera, from any back end."""

import argparse
import collections
import contextlib
import itertools
import json
import statistics
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, List, Tuple

from ..arrays import Array, Network
from ..backends.loading import open_backend
from ..bundle.manifest import read_manifest
from ..tasks.detection.decode import SCORE_THRESHOLD
from ..tasks.pictures import prepare
from ..tasks.spec import Spec
from .media import MediaSource, find_sources, open_frames
from .options import Options, check_options
from .results.boxes import Boxes
from .results.classes import TOP, Classes
from .results.presenter import Presenter
from .results.tensors import Tensors

if TYPE_CHECKING:
    from typing import Deque

_PRESENTERS = {"detect": Boxes, "classify": Classes, "tensors": Tensors}
_STAGES = ("prepare", "network", "decode")
_TIMES_KEPT = 10_000  # a camera may run for weeks
_OUTPUT_HELP = (
    "draw the results into this file, or for several sources this folder; "
    "a model that gives tensors writes PICTURE.npz into this folder"
)


def main(folder: Path, arguments: List[str]) -> None:
    parser = argparse.ArgumentParser(prog="detect", description="Run this bundle's model.")
    add = parser.add_argument
    add("sources", nargs="+", metavar="SOURCE", help="a picture, a folder of pictures, a video, or a camera's number")
    add("-o", "--output", type=Path, help=_OUTPUT_HELP)
    add("--json", action="store_true", help="print one line of JSON for each picture or frame")
    add("--threshold", type=float, help=f"the score that a box ({SCORE_THRESHOLD}) or a class (none) must pass")
    add("--nms", type=float, help="the overlap above which a box is dropped (the model's own)")
    add("--top", type=int, metavar="N", help=f"how many classes a classifier gives ({TOP})")
    add("--frames", type=int, metavar="N", help="stop a video or a camera after N frames")
    add("--repeat", type=int, default=1, metavar="N", help="run each picture N times, to measure latency")
    options = Options(**vars(parser.parse_args(arguments)))
    manifest = read_manifest(folder)
    run(options, Spec.from_json(manifest["detector"]), open_backend(folder, manifest))


def run(options: Options, spec: Spec, network: Network) -> None:
    """Print the results for each source on standard output, and the latency on standard error."""
    check_options(options, spec.task)
    sources, presenter = find_sources(options.sources), _PRESENTERS[spec.task](options, spec)
    files = presenter.plan_files(sources, options.output) if options.output else []
    model = _TimedModel(presenter, network)
    for source, file in itertools.zip_longest(sources, files):
        with contextlib.ExitStack() as stack:
            frames, rate = stack.enter_context(open_frames(source))
            save = stack.enter_context(presenter.open_file(file, source, rate)) if file else None
            if source.kind == "camera":  # Ctrl-C is how a camera's run ends, so the recording is kept
                stack.enter_context(contextlib.suppress(KeyboardInterrupt))
            for number, frame in enumerate(itertools.islice(frames, options.frames)):
                results = model.run(frame)
                if options.json:
                    line = {"source": source.name, "frame": number, "size": [frame.shape[1], frame.shape[0]]}
                    times = {name: round(value, 2) for name, value in zip(_STAGES, model.times[-1])}
                    print(json.dumps({**line, **presenter.as_json(results), "milliseconds": times}), flush=True)
                else:
                    print(f"{_place(source, number)}: " + "\n  ".join(presenter.as_text(results)), flush=True)
                if save:
                    save(number, frame, results)
    if model.times:
        print(model.latency(), file=sys.stderr)


def _place(source: MediaSource, number: int) -> str:
    return source.name if source.kind == "picture" else f"{source.name}, frame {number}"


class _TimedModel:
    def __init__(self, presenter: Presenter, network: Network) -> None:
        self.presenter, self.network = presenter, network
        self.times: Deque[Tuple[float, ...]] = collections.deque(maxlen=_TIMES_KEPT)

    def run(self, frame: Array) -> Any:
        for _ in range(self.presenter.options.repeat):
            marks = [time.perf_counter()]
            pixels = prepare(frame, self.presenter.spec)
            marks.append(time.perf_counter())
            outputs = self.network(pixels)
            marks.append(time.perf_counter())
            results = self.presenter.decode(outputs, (frame.shape[1], frame.shape[0]))
            marks.append(time.perf_counter())
            self.times.append(tuple(1000 * (end - start) for start, end in zip(marks, marks[1:])))
        return results

    def latency(self) -> str:
        warm = list(self.times)[1:]
        runs = warm or list(self.times)
        stages = ", ".join(f"{name} {statistics.median(times):.1f}" for name, times in zip(_STAGES, zip(*runs)))
        method = f"median of {len(warm)} after the first run" if warm else "one cold run; try --repeat 20"
        return f"Latency: {statistics.median(sum(run) for run in runs):.1f} ms ({stages}); {method}."
