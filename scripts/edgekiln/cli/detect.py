"""`edgekiln detect`."""

from pathlib import Path
from typing import Annotated

import typer

from edgekiln.cli.arguments import BundlePath

_SOURCES_HELP = "A picture, a folder, a video, a camera's number, a URL such as rtsp://..., or a GStreamer pipeline."
_OUTPUT_HELP = (
    "Draw the results into this file, or for several sources this folder. "
    "A model that gives tensors writes PICTURE.npz into this folder."
)


def detect(
    bundle: BundlePath,
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE...", help=_SOURCES_HELP, show_default=False)],
    output: Annotated[Path | None, typer.Option("--output", "-o", help=_OUTPUT_HELP)] = None,
    threshold: Annotated[float | None, typer.Option(help="The score that a box or a class must pass.")] = None,
    nms: Annotated[float | None, typer.Option(help="The overlap above which a box is dropped.")] = None,
    top: Annotated[int | None, typer.Option(help="How many classes a classifier gives.")] = None,
    frames: Annotated[int | None, typer.Option(help="Stop a video or a stream after this many frames.")] = None,
    repeat: Annotated[int, typer.Option(help="Run each picture this many times, to measure latency.")] = 1,
    overlap: Annotated[
        bool, typer.Option("--overlap", help="Prepare, run and decode different frames at once.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON for each picture or frame.")] = False,
) -> None:
    """Run the model of a kit or bundle, on this machine.

    It needs no device: a DPU's INT8 graph is simulated, and TensorRT's and Unity's ONNX files run in onnxruntime, as
    in the accuracy gate. Options and their defaults are those of the bundle's own `detect`.
    """
    import logging

    from edgekiln.bundles.opening import open_bundle
    from edgekiln.config.devices import DEVICES
    from edgekiln.devices.contents import kit_of
    from edgekiln.runtime.programs.detect import run
    from edgekiln.runtime.programs.options import Options
    from edgekiln.runtime.tasks.spec import Spec

    options = Options(sources, output, as_json, threshold, nms, frames, repeat, top, overlap)
    with open_bundle(bundle) as (folder, manifest):
        device, file, spec = DEVICES[manifest["device"]], manifest["model_file"], Spec.from_json(manifest["detector"])
        if device.compiled:
            notice = "Simulating the %s from %s on this CPU. The latency is not the device's."
            logging.getLogger(__name__).info(notice, device.product, file)
        run(options, spec, kit_of(device.family.name).read_network(folder / file, spec))
