"""The config's models."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from edgekiln.config.fields import ConfigSection
from edgekiln.config.inputs import SourceConfig

Size = Annotated[list[PositiveInt], Field(min_length=2, max_length=2)]
_KEYS_OF = {"onnx": ("task", "input"), "cfg": ("weights", "masks")}


def _per_channel(value: object) -> object:
    return value if isinstance(value, list) else [value]


_ONE_OR_MORE = BeforeValidator(_per_channel, json_schema_input_type=float | list[float])


class InputConfig(ConfigSection):
    """What an ONNX model was trained on. A known family of detectors needs none of it."""

    color: Literal["rgb", "bgr", "gray"] | None = None
    """The order of its channels. By default rgb, or gray for one channel."""
    mean: Annotated[list[float], _ONE_OR_MORE] | None = None
    """The model gets (pixel - mean) / std, with pixels from 0 to 255. One number, or one a channel in the order of
    `color`. By default 0."""
    std: Annotated[list[PositiveFloat], _ONE_OR_MORE] | None = None
    """By default 255, which gives values from 0 to 1."""
    resize: Literal["stretch", "letterbox", "letterbox-top-left", "center-crop"] | None = None
    """How a picture is fitted to the input. By default center-crop for a classifier, and otherwise stretch."""


class ModelConfig(ConfigSection):
    """An ONNX file, or a Darknet detector."""

    model_config = ConfigDict(json_schema_extra={"dependentRequired": {"cfg": ["weights"], "weights": ["cfg"]}})

    onnx: SourceConfig | None = None
    """The file as it was exported, in place of `cfg` and `weights`. Its external data must lie beside it."""
    cfg: SourceConfig | None = None
    """Darknet: the network's description."""
    weights: SourceConfig | None = None
    """Darknet: they must fit the cfg to the byte."""
    names: SourceConfig | None = None
    """One class a line. By default an ONNX file's own names, and otherwise numbers."""
    size: Size | None = None
    """Width and height, for a file that leaves them open, or in place of a fully convolutional model's own."""
    masks: list[Annotated[list[NonNegativeInt], Field(min_length=1)]] | None = None
    """Darknet: the anchors of each head, in the cfg's order of heads, in place of its `mask=` lines."""
    task: Literal["detect", "classify", "tensors"] | None = None
    """ONNX: by default what the graph shows. `tensors` ships any image model with its own outputs."""
    input: InputConfig | None = None
    """ONNX: how the model's pictures were prepared in training."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.onnx:
            if foreign := [key for key in ("cfg", *_KEYS_OF["cfg"]) if getattr(self, key)]:
                raise ValueError(f"`{foreign[0]}` is for a Darknet model. Remove it, or remove `onnx`.")
        elif not (self.cfg and self.weights):
            lacking = "`weights` is missing" if self.cfg else "`cfg` is missing" if self.weights else "it names no file"
            raise ValueError(f"{lacking}. Give `cfg` and `weights` for a Darknet model, or `onnx` alone.")
        elif foreign := [key for key in _KEYS_OF["onnx"] if getattr(self, key)]:
            raise ValueError(f"`{foreign[0]}` is for an ONNX model. A cfg says this itself, so remove it.")
        return self
