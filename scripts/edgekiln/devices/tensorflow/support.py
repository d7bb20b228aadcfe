"""Whether the ONNX that a model carries can be translated to TensorFlow. It needs no TensorFlow."""

from edgekiln.errors import KilnError
from edgekiln.formats.graphdef.carried.translate import UntranslatableError
from edgekiln.formats.keras.layers import to_layers
from edgekiln.model.graph import Model


def check_support(model: Model, device: str, precision: str, outputs: str) -> None:
    """Both writers translate through one table, so a trial of one of them serves."""
    try:
        to_layers(model)
    except UntranslatableError as error:
        raise KilnError(
            f"{model.source}, {error}\nExport the model without that operator, or use `device: onnx`, which takes it."
        ) from None
