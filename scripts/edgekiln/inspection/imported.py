"""What a build would take an ONNX file for."""

from edgekiln.config.devices import DEVICES
from edgekiln.devices.contents import check_support
from edgekiln.errors import KilnError
from edgekiln.inspection.description import Description
from edgekiln.model.nodes import Opaque
from edgekiln.records.wording import describe_fit
from edgekiln.sources.onnx.original import Original
from edgekiln.sources.onnx.read import Imported
from edgekiln.text import shortened


def add_import(description: Description, imported: Imported) -> None:
    model, spec = imported.model, imported.model.spec
    given = Original.from_json(model.original).normalization
    in_float = [node.name for node in model.nodes if isinstance(node, Opaque)] + ["the tail"] * bool(model.tail)
    description.facts["model"] = {
        "description": imported.description,
        "task": spec.task,
        "size": [spec.width, spec.height],
        "input": {**given._asdict(), "resize": spec.fit},
        "labels": spec.labels,
        "heads": [head.to_json() for head in spec.heads],
        "parameters": model.parameters,
        "operations": model.operations,
        "in_float": in_float,
        "license": model.license,
    }
    mean, std = (" ".join(f"{number:g}" for number in (each if len(set(each)) > 1 else each[:1])) for each in given[1:])
    rows = {
        "Taken for": imported.description,
        "Task": spec.task,
        "Input": f"{spec.width} x {spec.height}, {describe_fit(spec)}; {given.color}, mean {mean}, std {std}",
        "Classes": shortened(list(spec.labels), 8),
        "Parameters": f"{model.parameters:,}",
        "Operations": f"{model.operations:,} a picture, in its convolutions",
        "Stays in float": shortened(in_float, 4),
        "Licence": model.license,
    }
    description.rows += [(title, value) for title, value in rows.items() if value]


def refusal(imported: Imported, name: str) -> str | None:
    """Return why the model cannot be built for a device, if it cannot."""
    device = DEVICES[name]
    try:
        check_support(imported.model, device.family.name, name, device.precisions[0])
    except KilnError as error:
        return str(error)
    return None
