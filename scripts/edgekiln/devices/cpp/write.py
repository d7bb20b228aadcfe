"""Writes a bundle's cpp/ folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edgekiln.devices.cpp.parts import CppParts, namespace_of
from edgekiln.devices.templates import render
from edgekiln.runtime.arrays import Array
from edgekiln.runtime.bundle import known
from edgekiln.runtime.bundle.tolerances import CLEAR_CLASS, TOLERANCES
from edgekiln.runtime.tasks.channels import tensor_heads
from edgekiln.runtime.tasks.detection.decode import SCORE_THRESHOLD
from edgekiln.runtime.tasks.spec import Spec

FOLDER = "cpp"
_SAMPLES = {"detect": 4096, "classify": 100_000, "tensors": 100_000}  # a map may be empty but for a few spots


def render_header(target: str, spec: Spec, parts: CppParts) -> str:
    """Return model.hpp."""
    values = {"namespace": namespace_of(target), "threshold": SCORE_THRESHOLD}
    return render(__package__, "model.hpp.j2", spec=spec, parts=parts, **values)


def write_cpp(bundle: Path, target: str, precision: str, spec: Spec, parts: CppParts, outputs: Sequence[Array]) -> None:
    """The bundle has its known answer already, and `outputs` are the model's for that picture."""
    folder, answer = bundle / FOLDER, known.read_answer(bundle, spec)
    steps = {
        index: known.sampling_step(output.size, _SAMPLES[spec.task])
        for index, output in _comparable(outputs, spec).items()
    }
    samples = [outputs[index].ravel()[::step].astype("<f4") for index, step in steps.items()]
    values: dict[str, Any] = {"namespace": namespace_of(target), "spec": spec, "parts": parts}
    checked = {
        "compared": [(index, step, answer.outputs[index].spread) for index, step in steps.items()],
        "candidates": answer.candidates,
        "tolerance": TOLERANCES[precision],
        "clear_class": CLEAR_CLASS,
        "most": known.CANDIDATES,
        "lowest": known.LOWEST_SCORE,
    }
    files = {
        "model.hpp": render_header(target, spec, parts),
        "backend.hpp": parts.backend,
        "known_answer.hpp": render(__package__, "known_answer.hpp.j2", **values, **checked),
        "main.cpp": render(__package__, "main.cpp.j2", **values),
        "CMakeLists.txt": render(__package__, "CMakeLists.txt.j2", **values),
    }
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    (folder / "known_outputs.f32").write_bytes(b"".join(each.tobytes() for each in samples))
    rgb = np.broadcast_to(answer.pixels[:, :, ::-1] if spec.bgr else answer.pixels, (spec.height, spec.width, 3))
    (folder / "known_picture.ppm").write_bytes(f"P6\n{spec.width} {spec.height}\n255\n".encode() + rgb.tobytes())


def _comparable(outputs: Sequence[Array], spec: Spec) -> dict[int, Array]:
    """Return, by their index, the outputs whose values have fixed places and one scale."""
    if spec.task != "tensors":
        return dict(enumerate(outputs)) if spec.outputs == "heads" else {}
    heads = enumerate(tensor_heads(spec))
    return {index: outputs[index] for index, head in heads if not (head.is_unordered or head.is_categorical)}
