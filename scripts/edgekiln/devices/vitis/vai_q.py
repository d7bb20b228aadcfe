"""Quantizes with AMD's vai_q_tensorflow, in place of edgekiln's own quantizer."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from edgekiln.devices.templates import render
from edgekiln.devices.vitis.fix_reader import read_fixed
from edgekiln.devices.vitis.toolchain import QUANTIZED_GRAPH, QUANTIZER, SCRIPT, how_to_get, write_script
from edgekiln.errors import KilnError, last_lines
from edgekiln.formats.graphdef.protos import to_bytes
from edgekiln.formats.graphdef.writer import to_graphdef
from edgekiln.model.activations import HARD_SWISH, RELU6, SWISH
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import InsertZeros
from edgekiln.runtime.arrays import Array
from edgekiln.toolchains.base import Toolchain

BATCH_SIZE = 10
_ACTIVATIONS = {"linear", "relu", "relu6", "leaky", "hard_swish", "hard_sigmoid"}
_GRAPH, _PIXELS, _RESULTS = "frozen_graph.pb", "calibration.npy", "quantize_results"


def quantize_with_vai_q(
    model: Model, pixels: Sequence[Array], toolchain: Toolchain, scratch: Path, *, timeout: float
) -> Path:
    """Calibrate a model that fits the DPU on prepared pictures. Return the quantize_eval_model.pb, under `scratch`."""
    _refuse_other_layers(model)
    if not len(pixels):
        raise KilnError(f"{QUANTIZER} was given no pictures to calibrate with. Check the target's `calibration:`.")
    quantized = scratch / _RESULTS / QUANTIZED_GRAPH
    quantized.unlink(missing_ok=True)
    result = toolchain.run(scratch, _write_job(model, pixels, scratch), timeout=timeout)
    if result.returncode == 127:
        raise KilnError(f"There is no {QUANTIZER} in {toolchain.describe()}.\n{how_to_get(QUANTIZER)}")
    if result.returncode or not quantized.is_file():
        fault = f"failed with status {result.returncode}" if result.returncode else "exited with 0, but wrote no graph"
        raise KilnError(
            f"{QUANTIZER} {fault} in {toolchain.describe()}. Its last output:\n{last_lines(result.output)}\n"
            "Check that it is from Vitis AI 2.5 or later and has enough memory, or use `quantizer: edgekiln`."
        )
    try:
        read_fixed(quantized, model.spec)
    except KilnError as error:
        raise KilnError(
            f"{QUANTIZER} wrote a graph that cannot be used.\n{error}\nTry `quantizer: edgekiln`."
        ) from None
    return quantized


def _refuse_other_layers(model: Model) -> None:
    for node in model.nodes:
        if isinstance(node, InsertZeros):
            raise KilnError(
                f"{model.where(model.readers[node.name][0])}: AMD's compiler needs a transposed convolution's batch "
                f"to be 1, and {QUANTIZER} calibrates in larger ones. Use `quantizer: edgekiln`."
            )
        if node.activation.kind not in _ACTIVATIONS:
            raise KilnError(
                f"{model.where(node)}: the DPU has no {node.activation.kind} activation, and {QUANTIZER} cannot fit "
                "a replacement to it. Use `quantizer: edgekiln`, or a model that was trained with leaky."
            )


def _write_job(model: Model, pixels: Sequence[Array], folder: Path) -> list[str]:
    """Write all that the tool reads, and return its command."""
    batches, spec = math.ceil(len(pixels) / BATCH_SIZE), model.spec
    # The tool builds its own hard-swish, gain and limits included, from x * sigmoid(x).
    nodes = (replace(node, activation=SWISH) if node.activation == HARD_SWISH else node for node in model.nodes)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _GRAPH).write_bytes(to_bytes(to_graphdef(model.with_nodes(nodes), free_batch=True)))
    np.save(folder / _PIXELS, np.stack(pixels))
    input_fn = render(
        __package__, "input_fn.py.j2", pixels=_PIXELS, batches=batches, batch_size=BATCH_SIZE, input=INPUT
    )
    (folder / "calibration_input.py").write_text(input_fn)
    write_script(folder)
    flags = {
        "input_frozen_graph": _GRAPH,
        "input_nodes": INPUT,
        "input_shapes": f"?,{spec.height},{spec.width},{spec.channels}",
        "output_nodes": ",".join(model.outputs),
        "input_fn": "calibration_input.batch",
        "calib_iter": str(batches),
        "output_dir": _RESULTS,
    }
    activations = {node.activation for node in model.nodes}
    if HARD_SWISH in activations:
        flags["replace_sigmoid"] = "1"
    if RELU6 in activations:
        flags["replace_relu6"] = "0"  # or the tool would make them plain ReLUs, which the DPU does not need
    return ["/bin/sh", SCRIPT, QUANTIZER, "quantize", *(word for flag in flags for word in (f"--{flag}", flags[flag]))]
