"""The config's targets."""

import re
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    ValidationInfo,
    field_validator,
)

from edgekiln.config.devices import DEVICES
from edgekiln.config.fields import ConfigSection, LocalPath, check_choice, name_in, off_as, on_as_defaults
from edgekiln.config.models import Size
from edgekiln.records.verdict import MAX_LOSS, MIN_AGREEMENT, Limits

_DEVICE_KEYS = {key for device in DEVICES.values() for key in (*device.keys, *device.family.keys)}
_LEAST_TUNING = 100
_Points = Annotated[float, Field(ge=0, le=100)]
_Replacement = Annotated[Literal["auto", "hard-swish", "leaky", False], BeforeValidator(off_as(False))]
_TuningInput = NonNegativeInt | Literal["auto", False]


class Calibration(ConfigSection):
    """The pictures that INT8 is fitted on. A bare name stands for `dataset`."""

    shorthand = "dataset"

    dataset: Annotated[str, name_in("datasets", "data set")]
    """Pictures like those that the device will see. Labels are not needed."""
    images: PositiveInt | None = None
    """How many, taken in the order of their names. By default 100, less a fifth of a small set that must also feed
    the gate."""


class Evaluation(ConfigSection):
    """The accuracy gate. It leaves out the calibration pictures. A bare name stands for `dataset`."""

    shorthand = "dataset"

    dataset: Annotated[str, name_in("datasets", "data set")] | None = None
    """By default the calibration's."""
    images: PositiveInt = 500
    """The most pictures to score, taken in the order of their names."""
    skip: NonNegativeInt = 0
    """Pictures to pass over first."""
    max_loss: NonNegativeFloat | None = None
    """The points of AP50, or of a classifier's top-1, that the shipped file may lose against the float model. By
    default 2. Without labels the loss is estimated. For `tensors` it is points of agreement, and has no default."""
    max_ap_loss: NonNegativeFloat | None = None
    """A detector with labels: the points of AP50:95 that it may lose. By default twice `max_loss`."""
    min_ap50: _Points | None = None
    """A detector with labels: the least AP50 of the shipped file."""
    max_drop: NonNegativeFloat | None = None
    """The points of AP50 (which needs labels), of top-1, or else of agreement that it may be below the last published
    version. Any drop gives a warning."""
    min_agreement: _Points = MIN_AGREEMENT
    """Where labels cannot judge: the least agreement with the float model, of 100. A value under the default replaces
    the estimate of `max_loss`."""

    @property
    def limits(self) -> Limits:
        """What the accuracy gate judges by. `max_drop` is judged after the build, so it is not among them."""
        limits = Limits(max_loss=MAX_LOSS, min_agreement=self.min_agreement)
        if self.max_loss is not None:
            limits["max_loss"], limits["states_max_loss"] = self.max_loss, True
        if self.max_ap_loss is not None:
            limits["max_ap_loss"] = self.max_ap_loss
        if self.min_ap50 is not None:
            limits["min_ap50"] = self.min_ap50
        return limits


def _fingerprint(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}|[1-9][0-9]{16,19}", value):
        raise ValueError(f"found {value!r}, and expected a fingerprint such as 0x101000016010407, with its 0x.")
    return int(value, 0)


def _tuning(value: Any) -> Any:
    text = str(off_as(0)(value)).lower()
    if text == "auto":
        return text
    with suppress(ValueError):
        if (count := TypeAdapter(int).validate_python(text)) == 0 or count >= _LEAST_TUNING:
            return count
    raise ValueError(f"found {value!r}, and expected auto, false or a number of pictures from {_LEAST_TUNING} up.")


class Target(ConfigSection):
    """One model for one device. Its name becomes a Snakemake target."""

    model: Annotated[str, name_in("models", "model")]
    """A name under `models`."""
    device: str = Field(json_schema_extra={"enum": list(DEVICES)})
    """What the bundle is for."""
    size: Size | None = None
    """Width and height, in place of the model's, for this target alone."""
    precision: Literal["fp32", "fp16", "int8"] | None = None
    """By default int8 for a DPU, fp16 for TensorRT, and fp32 for the rest."""
    calibration: Calibration | None = Field(None, validate_default=True)
    """Needed for int8."""
    evaluation: Annotated[
        Evaluation | None,
        BeforeValidator(on_as_defaults),
        BeforeValidator(off_as(None), json_schema_input_type=Evaluation | bool),
    ] = Evaluation()
    """The accuracy gate; `false` turns it off. It needs pictures, so a float target has it only with a `dataset`."""
    known_picture: Annotated[Literal[False] | LocalPath, BeforeValidator(off_as(False))] | None = None
    """The picture that ships for `selftest`. By default it is one of the data set's; `false` takes a generated one."""
    toolchain: Annotated[str, name_in("toolchains", "toolchain")] | None = None
    """DPU and TensorRT: a name under `toolchains`. By default one is looked for."""
    overlay: Literal["vitis-2.5", "vitis-3.0", "smartcam"] | None = None
    """DPU: the stock design on the board, by default vitis-2.5. Beside `arch`, the release that its name is from."""
    arch: LocalPath | None = None
    """DPU: the arch.json of a custom design, or saved `xdputil query` output."""
    fingerprint: Annotated[int, BeforeValidator(_fingerprint, json_schema_input_type=int | str)] | None = None
    """DPU: the fingerprint of a custom design. Beside `overlay: smartcam`, that of a smartcam design of your own."""
    quantizer: Literal["edgekiln", "vai_q_tensorflow"] = "edgekiln"
    """DPU: AMD's quantizer needs the toolchain for the kit too."""
    replace_activations: _Replacement = "auto"
    """DPU: what SiLU (Swish) and Mish are refitted to. `auto` gives a second hard-swish to as few channels as the
    gate's limits allow. `hard-swish` gives each channel one, and `leaky` is the fastest. `false` refuses a model that
    has them."""
    replace_mish: _Replacement | None = None
    """DPU: the older name of `replace_activations`."""
    tuning: Annotated[int | Literal["auto"], BeforeValidator(_tuning, json_schema_input_type=_TuningInput)] = "auto"
    """DPU: on how many augmented samples of the calibration pictures all weights are tuned, once Mish or Swish is
    replaced. `auto` takes a few minutes' worth for a small model, and none for a large one. `false` is none."""
    split_heads: bool = True
    """DPU: edgekiln's quantizer may write a head as the sum of two convolutions, where that gives truer boxes."""
    min_fps: PositiveFloat | None = None
    """DPU: the least frame rate, by [the estimate](speed.md). `auto` keeps to it."""
    outputs: Literal["heads", "boxes"] = "heads"
    """TensorRT and onnx: `boxes` decodes in the graph, to the [batch, N, 6] tensor that DeepStream-Yolo reads."""
    batch: Annotated[list[PositiveInt], Field(min_length=3, max_length=3)] | None = None
    """TensorRT and onnx: the smallest, usual and largest batch. By default the batch is 1."""
    workspace: PositiveInt | None = None
    """TensorRT: MiB that the builder may use. The default suits the device."""
    compute_capabilities: list[PositiveInt] | None = None
    """rtx: the GPU generations to build for, such as `[75, 86]`. By default Ampere and later."""

    @field_validator("device")
    @classmethod
    def _is_known(cls, device: str) -> str:
        return check_choice(device, DEVICES, "device")

    @field_validator("precision")
    @classmethod
    def _suits_the_device(cls, precision: str, info: ValidationInfo) -> str:
        device = info.data.get("device")
        if device and precision not in DEVICES[device].precisions:
            raise ValueError(f"{device} has no {precision}. It takes {' or '.join(DEVICES[device].precisions)}.")
        return precision

    @field_validator("calibration")
    @classmethod
    def _goes_with_int8(cls, calibration: Calibration | None, info: ValidationInfo) -> Calibration | None:
        if "device" in info.data and "precision" in info.data:
            precision = info.data["precision"] or DEVICES[info.data["device"]].precisions[0]
            if precision == "int8" and calibration is None:
                raise ValueError("int8 is fitted on your pictures. Add `calibration: {dataset: NAME}`.")
        return calibration

    @field_validator(*_DEVICE_KEYS)
    @classmethod
    def _concerns_the_device(cls, value: Any, info: ValidationInfo) -> Any:
        key, device = str(info.field_name), info.data.get("device")
        users = [name for name, each in DEVICES.items() if each.takes(key)]
        if device and device not in users:
            raise ValueError(f"this key means nothing for {device}. It is for {', '.join(users)}.")
        if key == "fingerprint" and (info.data.get("arch") or info.data.get("overlay") not in (None, "smartcam")):
            raise ValueError("a fingerprint says it all. Remove `arch` and `overlay`, or remove this.")
        if key == "replace_mish" and info.data.get("replace_activations", "auto") not in ("auto", value):
            raise ValueError("this is the older name of `replace_activations`, which says otherwise. Remove this one.")
        for name in ("replace_activations", "replace_mish"):
            if key == "tuning" and value not in ("auto", 0) and info.data.get(name) is False:
                raise ValueError(f"with `{name}: false` there is nothing to tune. Remove one of the two.")
        if key == "split_heads" and value and info.data.get("quantizer") == "vai_q_tensorflow":
            raise ValueError("vai_q_tensorflow splits no heads. Remove `quantizer`, or remove this.")
        if key == "batch" and sorted(value) != value:
            raise ValueError(f"found {value}, and expected the smallest, the usual and the largest batch, in order.")
        return value

    @property
    def is_swept(self) -> bool:
        return isinstance(self, Combination)

    @property
    def replacement(self) -> _Replacement:
        return self.replace_activations if self.replace_mish is None else self.replace_mish

    @property
    def family(self) -> str:
        return DEVICES[self.device].family.name

    @property
    def compiled(self) -> bool:
        return DEVICES[self.device].compiled

    @property
    def chosen_precision(self) -> str:
        return self.precision or DEVICES[self.device].precisions[0]


class Combination(Target):
    """One variant in a sweep. For it, a failed gate is a result."""
