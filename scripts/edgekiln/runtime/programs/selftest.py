"""The `selftest` program: are the files whole, does this machine suit them, and is the known answer given?"""

import argparse
import contextlib
import json
import sys
from pathlib import Path
from typing import Any, Dict, List, Sequence, Tuple

import numpy as np

from ..arrays import Array
from ..backends.loading import open_backend
from ..bundle import known
from ..bundle.checksums import require_intact
from ..bundle.manifest import read_manifest
from ..bundle.tolerances import CLEAR_CLASS, TOLERANCES, Tolerance
from ..errors import KilnError
from ..tasks.channels import tensor_heads
from ..tasks.classification import class_head
from ..tasks.detection.boxes import Detection
from ..tasks.detection.decode import decode
from ..tasks.distance import distance
from ..tasks.spec import Spec
from .rate import describe_rate, measure_rate

_ADVICE = (
    "The files are whole, so this machine computes the model differently from the build host. "
    "Check its runtime and driver versions against README.md, and do not put this bundle to use."
)


def main(folder: Path, arguments: List[str]) -> None:
    parser = argparse.ArgumentParser(prog="selftest", description=__doc__)
    parser.add_argument("--json", action="store_true", help="print the measured speed as JSON, and the rest on stderr")
    as_json = parser.parse_args(arguments).json
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
        result = _test(folder)
    if as_json:
        print(json.dumps(result))


def _test(folder: Path) -> Dict[str, Any]:
    extra = require_intact(folder).extra
    _passed("files", "all match SHA256SUMS" + (f"; ignored {len(extra)} that it does not list" if extra else ""))
    manifest = read_manifest(folder)
    network = open_backend(folder, manifest)
    _passed("machine", f"{manifest['backend']} loaded the model")

    spec = Spec.from_json(manifest["detector"])
    tolerance = TOLERANCES[manifest["precision"]]
    answer = known.read_answer(folder, spec)
    outputs = network(answer.pixels)
    _check_form(outputs, answer, spec)
    if "dpu" in manifest:
        differing = sum(_count_differing(*pair) for pair in _beside_the_known(outputs, answer, spec))
        total = sum(output.values.size for output in answer.outputs)
        print(f"note  {differing:,} of {total:,} INT8 outputs differ from the simulator's", flush=True)
    if spec.task == "detect":
        _passed("boxes", _check_boxes(outputs, answer, spec, tolerance))
    elif spec.task == "classify":
        _passed("classes", _check_classes(outputs, answer, spec, tolerance))
    _passed("outputs", _check_outputs(outputs, answer, spec, tolerance))
    rate = measure_rate(network, answer.pixels, manifest)
    print(f"note  speed: {describe_rate(rate)}")
    print(f"{manifest['target']} passed its selftest.")
    return {"target": manifest["target"], "device": manifest["device"], "speed": rate}


def _passed(check: str, detail: str) -> None:
    print(f"ok    {check}: {detail}", flush=True)


def _check_form(outputs: Sequence[Array], answer: known.Answer, spec: Spec) -> None:
    found, expected = [list(output.shape) for output in outputs], [list(output.shape) for output in answer.outputs]
    suits = found == expected
    if spec.task == "tensors" and len(found) == len(expected):
        shapes = zip(tensor_heads(spec), outputs, found, expected)
        suits = all(head.fits(output) if head.is_list else ours == theirs for head, output, ours, theirs in shapes)
    if not suits:
        raise KilnError(f"The model's outputs have the shapes {found}, but {expected} were expected. {_ADVICE}")
    if not all(np.isfinite(output).all() for output in outputs):
        raise KilnError(f"The model's outputs hold NaN or infinity for {known.PICTURE}. {_ADVICE}")


def _check_boxes(outputs: Sequence[Array], answer: known.Answer, spec: Spec, tolerance: Tolerance) -> str:
    found = known.candidates(outputs, spec)
    for fault, boxes, others in (("is missing", answer.candidates, found), ("is new", found, answer.candidates)):
        # A box within the tolerance of the other list's cut-off may rightly be absent from it.
        floor = known.score_floor(others) + tolerance.score
        for box in boxes:
            if box.score > floor and not any(_alike(box, other, spec, tolerance) for other in others):
                place = ", ".join(f"{value:.0f}" for value in box.box)
                raise KilnError(
                    f"On {known.PICTURE}, the box '{spec.labels[box.class_id]}' of score {box.score:.2f} at "
                    f"({place}) {fault}. {_ADVICE}"
                )
    count = len(decode(outputs, spec, (spec.width, spec.height), limit=100))
    return f"{count} on {known.PICTURE}, with scores within {tolerance.score} of the known ones"


def _alike(box: Detection, other: Detection, spec: Spec, tolerance: Tolerance) -> bool:
    if box.class_id != other.class_id and (spec.outputs == "heads" or box.score > CLEAR_CLASS):
        return False
    shift, size = np.subtract(box.box, other.box), np.abs(box.box[2:])
    edges = np.maximum(np.abs(shift[:2]), np.abs(shift[:2] + shift[2:]))
    return abs(box.score - other.score) <= tolerance.score and bool((edges <= 1 + tolerance.edge * size).all())


def _check_classes(outputs: Sequence[Array], answer: known.Answer, spec: Spec, tolerance: Tolerance) -> str:
    found, expected = (class_head(spec).scores(values) for values in (outputs[0], answer.outputs[0].values))
    worst = int(np.abs(found - expected).argmax())
    if abs(found[worst] - expected[worst]) > tolerance.score * max(1, np.abs(expected).max()):
        raise KilnError(
            f"On {known.PICTURE}, the class '{spec.labels[worst]}' scores {found[worst]:.3f}, but "
            f"{expected[worst]:.3f} was expected. {_ADVICE}"
        )
    return f"all {len(found):,} scores on {known.PICTURE} are within {tolerance.score} of the known ones"


def _beside_the_known(outputs: Sequence[Array], answer: known.Answer, spec: Spec) -> List[Tuple[Array, Array]]:
    return [
        (known.kept_values(outputs, index, spec, expected.step).astype(np.float64), expected.values)
        for index, expected in enumerate(answer.outputs)
    ]


def _count_differing(found: Array, expected: Array) -> int:
    return int(np.count_nonzero(found != expected)) if found.shape == expected.shape else expected.size


def _check_outputs(outputs: Sequence[Array], answer: known.Answer, spec: Spec, tolerance: Tolerance) -> str:
    pairs, subject = _beside_the_known(outputs, answer, spec), "the raw outputs are"
    if spec.task == "tensors":
        worst, name = max((distance(*pair, head), head.name) for pair, head in zip(pairs, tensor_heads(spec)))
        subject = f"the values of the output '{name}' are"
    else:
        errors = (float(np.sqrt(np.mean((found - expected) ** 2))) for found, expected in pairs)
        worst = max(error / output.spread for error, output in zip(errors, answer.outputs))
    summary = f"{worst:.2%} from the known ones, where {tolerance.outputs:.0%} is allowed"
    if worst > tolerance.outputs:
        raise KilnError(f"On {known.PICTURE}, {subject} {summary}. {_ADVICE}")
    return summary
