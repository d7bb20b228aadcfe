"""`edgekiln inspect`."""

from typing import Annotated

import typer

from edgekiln.cli.output import AsJson, print_json, print_table, say
from edgekiln.errors import KilnError

_THING_HELP = (
    "A cfg, an ONNX file, a kit's .pb, an xmodel, an arch.json or saved `xdputil query`, a fingerprint, a kit or a "
    "bundle."
)
_FOR_HELP = "The device to judge it for: a DPU board, a fingerprint or an arch file, or for ONNX any device."
_OPTIONS_OF_KIND = {
    "cfg": ("--for", "--overlay", "--size", "--layers"),
    "ONNX file": ("--for", "--overlay", "--size", "--layers"),
    "quantized graph": ("--for", "--overlay", "--layers"),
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
        tuple[int, int] | None, typer.Option(metavar="WIDTH HEIGHT", help="For a model: in place of its own size.")
    ] = None,
    layers: Annotated[bool, typer.Option("--layers", help="For a model: list every layer.")] = False,
    as_json: AsJson = False,
) -> None:
    """Say what a file is, and what a device would make of it.

    The exit status is 1 if there is a fault: a layer that the DPU cannot run, an xmodel for another DPU, something
    in an ONNX file that the runtime would reject or get wrong, or a damaged bundle.
    """
    from edgekiln.inspection.kinds import describe, kind_of

    kind = kind_of(thing, _THING_HELP)
    given = {"--for": device, "--overlay": overlay, "--size": size, "--layers": layers}
    if unused := [option for option, value in given.items() if value and option not in _OPTIONS_OF_KIND[kind]]:
        raise KilnError(f"{unused[0]} means nothing for this {kind}. Leave it out.")
    description = describe(kind, thing, device, overlay, size, layers)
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
