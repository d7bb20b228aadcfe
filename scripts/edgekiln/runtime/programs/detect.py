"""The `detect` program: a model's results for pictures, a video, a camera or a stream, from any back end."""

import argparse
import contextlib
import itertools
import json
import sys
import time
from pathlib import Path
from typing import List

from ..arrays import Network
from ..backends.loading import open_backend
from ..bundle.manifest import read_manifest
from ..tasks.detection.decode import SCORE_THRESHOLD
from ..tasks.spec import Spec
from .media import KINDS_OF_SOURCE, MediaSource, find_sources, open_frames
from .options import Options, check_options
from .results.boxes import Boxes
from .results.classes import TOP, Classes
from .results.tensors import Tensors
from .timed import TimedModel

_PRESENTERS = {"detect": Boxes, "classify": Classes, "tensors": Tensors}
_OUTPUT_HELP = (
    "draw the results into this file, or for several sources this folder; "
    "a model that gives tensors writes PICTURE.npz into this folder"
)


def main(folder: Path, arguments: List[str]) -> None:
    parser = argparse.ArgumentParser(prog="detect", description="Run this bundle's model.")
    add = parser.add_argument
    add("sources", nargs="+", metavar="SOURCE", help=KINDS_OF_SOURCE)
    add("-o", "--output", type=Path, help=_OUTPUT_HELP)
    add("--json", action="store_true", help="print one line of JSON for each picture or frame")
    add("--threshold", type=float, help=f"the score that a box ({SCORE_THRESHOLD}) or a class (none) must pass")
    add("--nms", type=float, help="the overlap above which a box is dropped (the model's own)")
    add("--top", type=int, metavar="N", help=f"how many classes a classifier gives ({TOP})")
    add("--frames", type=int, metavar="N", help="stop a video, a camera or a stream after N frames")
    add("--repeat", type=int, default=1, metavar="N", help="run each picture N times, to measure latency")
    add("--overlap", action="store_true", help="prepare, run and decode different frames at once, in three threads")
    options = Options(**vars(parser.parse_args(arguments)))
    manifest = read_manifest(folder)
    run(options, Spec.from_json(manifest["detector"]), open_backend(folder, manifest))


def run(options: Options, spec: Spec, network: Network) -> None:
    """Print the results for each source on standard output, and the latency on standard error."""
    check_options(options, spec.task)
    sources, presenter = find_sources(options.sources), _PRESENTERS[spec.task](options, spec)
    files = presenter.plan_files(sources, options.output) if options.output else []
    model = TimedModel(presenter, network)
    for source, file in itertools.zip_longest(sources, files):
        ends: List[float] = []  # when the first frame and the last were done
        with contextlib.ExitStack() as stack:
            frames, rate = stack.enter_context(open_frames(source))
            save = stack.enter_context(presenter.open_file(file, source, rate)) if file else None
            if source.is_live:  # Ctrl-C is how a camera's run ends, so the recording is kept
                stack.enter_context(contextlib.suppress(KeyboardInterrupt))
            items = stack.enter_context(contextlib.closing(model.run(itertools.islice(frames, options.frames))))
            for number, (frame, results, milliseconds) in enumerate(items):
                if options.json:
                    line = {"source": source.name, "frame": number, "size": [frame.shape[1], frame.shape[0]]}
                    times = {name: round(value, 2) for name, value in milliseconds.items()}
                    print(json.dumps({**line, **presenter.as_json(results), "milliseconds": times}), flush=True)
                else:
                    print(f"{_place(source, number)}: " + "\n  ".join(presenter.as_text(results)), flush=True)
                if save:
                    save(number, frame, results)
                ends = [*ends[:1], time.perf_counter()]
        if ends[1:]:
            fps = number / (ends[1] - ends[0])
            print(f"{source.name}: {fps:.1f} frames a second, with reading and writing.", file=sys.stderr)
    if model.times:
        print(model.latency(), file=sys.stderr)


def _place(source: MediaSource, number: int) -> str:
    return source.name if source.kind == "picture" else f"{source.name}, frame {number}"
