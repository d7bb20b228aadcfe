"""Whether one of Unity's runtimes can take a model."""

from edgekiln.devices.unity.csharp import check_decoders
from edgekiln.devices.unity.export import to_unity_onnx
from edgekiln.model.graph import Model


def check_support(model: Model, device: str, precision: str, outputs: str) -> None:
    """Writing the file is quick, so a trial serves, and cannot disagree with the export."""
    check_decoders(model.spec)
    to_unity_onnx(model, device)
