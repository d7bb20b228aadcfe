"""`edgekiln inspect`."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgekiln.cli.output import AsJson, print_json, print_table, say
from edgekiln.errors import KilnError
from edgekiln.runtime.manifest import MANIFEST

if TYPE_CHECKING:
    from edgekiln.cli.describe.description import Description

_THING_HELP = "A cfg, an ONNX file, an xmodel, an arch.json or saved `xdputil query`, a fingerprint, a kit or a bundle."
_FOR_HELP = "The device to judge it for. For a cfg or an xmodel: a DPU board, a fingerprint or an arch file."
_KINDS = {".cfg": "cfg", ".onnx": "ONNX file", ".xmodel": "xmodel"}
_OPTIONS_OF_KIND = {
    "cfg": ("--for", "--overlay", "--size", "--layers"),
    "ONNX file": ("--for",),
    "xmodel": ("--for", "--overlay"),
    "DPU": ("--overlay",),
    "bundle": (),
}


def inspect(
    thing: Annotated[str, typer.Argument(metavar="THING", help=_THING_HELP, show_default=False)],
    device: Annotated[str | None, typer.Option("--for", metavar="DEVICE", help=_FOR_HELP)] = None,
    overlay: Annotated[
        str | None, typer.Option(metavar="NAME", help="The board's stock design: vitis-2.5, vitis-3.0 or smartcam.")
    ] = None,
    size: Annotated[
        tuple[int, int] | None, typer.Option(metavar="WIDTH HEIGHT", help="For a cfg: in place of its own size.")
    ] = None,
    layers: Annotated[bool, typer.Option("--layers", help="For a cfg: list every layer.")] = False,
    as_json: AsJson = False,
) -> None:
    """Say what a file is, and what a device would make of it.

    The exit status is 1 if there is a fault: a layer that the DPU cannot run, an xmodel for another DPU, something
    in an ONNX file that the runtime would reject or get wrong, or a damaged bundle.
    """
    kind = _kind(thing)
    given = {"--for": device, "--overlay": overlay, "--size": size, "--layers": layers}
    if unused := [option for option, value in given.items() if value and option not in _OPTIONS_OF_KIND[kind]]:
        raise KilnError(f"{unused[0]} means nothing for this {kind}. Leave it out.")
    description = _describe(kind, thing, device, overlay, size, layers)
    if as_json:
        print_json({"kind": kind.removesuffix(" file").lower(), **description.facts, "faults": description.faults})
    else:
        print_table(description.rows)
        for header, rows in description.tables.items():
            if rows:
                say()
                print_table(rows, header)
        for line in [*description.notes, *(f"fault: {fault}" for fault in description.faults)]:
            say(f"\n{line}")
    raise typer.Exit(1 if description.faults else 0)


def _kind(thing: str) -> str:
    from edgekiln.config.fields import not_found
    from edgekiln.store.archives import is_archive

    path = Path(thing)
    if not os.path.exists(path):
        if re.fullmatch(r"0[xX]\w*|\d{15,20}", thing):
            return "DPU"
        raise KilnError(not_found(os.path.abspath(path)))
    if path.is_file() and path.suffix.lower() in _KINDS:
        return _KINDS[path.suffix.lower()]
    if path.is_dir() or is_archive(path):
        return "bundle"
    if path.name == MANIFEST:
        raise KilnError(f"{path} is part of a kit or bundle. Inspect its folder, {path.parent}.")
    with path.open("rb") as file:
        start = file.read(1 << 16)
    if re.search(rb"\[net(work)?\]", start):
        return "cfg"
    if path.suffix.lower() == ".json" or re.search(rb"""["'](fingerprint|target|kernels)["']|xdputil""", start):
        return "DPU"
    raise KilnError(f"{path} is not a kind of file that can be inspected. These are:\n  {_THING_HELP}")


def _describe(
    kind: str, thing: str, device: str | None, overlay: str | None, size: tuple[int, int] | None, layers: bool
) -> "Description":
    from edgekiln.cli.describe import dpu

    if kind == "DPU":
        return dpu.describe_dpu(dpu.find_dpu(thing, overlay))
    if kind == "bundle":
        from edgekiln.cli.describe.bundle import describe_bundle

        return describe_bundle(Path(thing))
    if kind == "ONNX file":
        from edgekiln.cli.describe.onnx import describe_onnx

        return describe_onnx(Path(thing), device)
    if overlay and not device:
        raise KilnError("--overlay says which design a board has. Name the board too, as in --for kv260.")
    wanted = dpu.find_dpu(device, overlay) if device else None
    if kind == "xmodel":
        return dpu.describe_xmodel(Path(thing), wanted)
    from edgekiln.cli.describe.cfg import describe_cfg

    return describe_cfg(Path(thing), size, wanted, layers)
