"""A Darknet cfg as a trainable torch network, and that network as a Darknet weights file."""

import struct
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from demo.mish import Mish
from edgekiln.sources.darknet.cfg import Section, parse_cfg

ACTIVATIONS = {"leaky": nn.LeakyReLU(0.1), "mish": Mish(), "swish": nn.SiLU(), "linear": nn.Identity()}
INFERENCE_KEYS = {"classes", "num", "nms_kind", "beta_nms"}
WEIGHTS_VERSION = (0, 2, 5)
_HEADER = "<3iq"


@dataclass(frozen=True)
class Head:
    """A [yolo] layer. Anchors are widths and heights as fractions of the picture."""

    anchors: Tensor
    mask: list[int]
    scale_x_y: float


class Network(nn.Module):  # type: ignore[misc]  # torch is not installed where mypy runs
    """Takes RGB pictures in 0..1, and gives the raw input of each [yolo] layer."""

    def __init__(self, cfg: Path, size: tuple[int, int] | None = None) -> None:
        super().__init__()
        net, *self.sections = parse_cfg(cfg)
        self.size = size or (net.integer("width", 0, low=1), net.integer("height", 0, low=1))
        self.heads = [self._head(section) for section in self.sections if section.kind == "yolo"]
        self.layers = nn.ModuleList()
        # A blank picture goes through as the layers are made, to tell each how many channels it gets.
        outputs: list[Tensor] = []
        x = torch.zeros(1, 3, *reversed(self.size))
        for section in self.sections:
            self.layers.append(_layer(section, channels=x.shape[1]).eval())
            x = self.layers[-1](_input(section, x, outputs))
            outputs.append(x)
            if ignored := sorted(section.options.keys() - section.asked - INFERENCE_KEYS):
                raise section.error(f"the trainer does not know {ignored[0]}=.", ignored[0])
        self.train()

    def _head(self, section: Section) -> Head:
        anchors = torch.tensor(section.numbers("anchors")).view(-1, 2) / torch.tensor(self.size)
        return Head(anchors, section.integers("mask"), section.number("scale_x_y", 1))

    def forward(self, x: Tensor) -> list[Tensor]:
        outputs: list[Tensor] = []
        for section, layer in zip(self.sections, self.layers, strict=True):
            x = layer(_input(section, x, outputs))
            outputs.append(x)
        return [output for section, output in zip(self.sections, outputs, strict=True) if section.kind == "yolo"]

    def head_biases(self) -> list[Tensor]:
        """The bias of the convolution before each [yolo] layer."""
        return [self.layers[i - 1][0].bias for i, section in enumerate(self.sections) if section.kind == "yolo"]

    def save_weights(self, path: Path, seen: int) -> None:
        """Write Darknet's format. `seen` is the count of training pictures that its header records."""
        body = b"".join(array.detach().numpy().astype("<f4").tobytes() for array in self._arrays())
        path.write_bytes(struct.pack(_HEADER, *WEIGHTS_VERSION, seen) + body)

    def load_weights(self, path: Path) -> None:
        arrays = self._arrays()
        values = torch.frombuffer(bytearray(path.read_bytes()), dtype=torch.float32, offset=struct.calcsize(_HEADER))
        for array, part in zip(arrays, values.split([array.numel() for array in arrays]), strict=True):
            array.data.copy_(part.view_as(array))

    def _arrays(self) -> list[Tensor]:
        """Return the weights in the order of Darknet's file."""
        arrays = []
        for section, layer in zip(self.sections, self.layers, strict=True):
            if section.kind == "convolutional":
                convolution, norm, _ = layer
                if isinstance(norm, nn.BatchNorm2d):
                    arrays += [norm.bias, norm.weight, norm.running_mean, norm.running_var, convolution.weight]
                else:
                    arrays += [convolution.bias, convolution.weight]
        return arrays


def _input(section: Section, previous: Tensor, outputs: list[Tensor]) -> Tensor:
    """What a layer works on. Darknet's layer indices, negative ones too, mean the same as Python's."""
    if section.kind == "route":
        groups, group = section.integer("groups", 1), section.integer("group_id", 0)
        sources = [outputs[index] for index in section.integers("layers")]
        parts = [source.chunk(groups, dim=1)[group] for source in sources] if groups > 1 else sources
        return torch.cat(parts, dim=1) if len(parts) > 1 else parts[0]
    if section.kind == "shortcut":
        return previous + outputs[section.integers("from")[0]]
    return previous


def _layer(section: Section, channels: int) -> nn.Module:
    match section.kind:
        case "convolutional":
            return _convolution(section, channels)
        case "maxpool":
            return _max_pool(section)
        case "upsample":
            return nn.Upsample(scale_factor=section.integer("stride", 2))
        case "shortcut":
            return _activation(section, default="linear")
        case "route" | "yolo":
            return nn.Identity()
    raise section.error(f"the trainer cannot build [{section.kind}].")


def _convolution(section: Section, channels: int) -> nn.Module:
    filters, size = section.integer("filters", 1), section.integer("size", 1)
    normalised = section.flag("batch_normalize")
    padding = size // 2 if section.flag("pad") else 0
    return nn.Sequential(
        nn.Conv2d(channels, filters, size, section.integer("stride", 1), padding, bias=not normalised),
        nn.BatchNorm2d(filters, eps=1e-5, momentum=0.03) if normalised else nn.Identity(),
        _activation(section, default="logistic"),
    )


def _max_pool(section: Section) -> nn.Module:
    stride = section.integer("stride", 1)
    size = section.integer("size", stride)
    if size % 2 == 0:
        raise section.error("the trainer needs an odd size, as Darknet pads an even one unevenly.", "size")
    return nn.MaxPool2d(size, stride, size // 2)


def _activation(section: Section, default: str) -> nn.Module:
    name = section.text("activation", default)
    if name not in ACTIVATIONS:
        raise section.error(f"activation={name}, but the trainer has only {', '.join(ACTIVATIONS)}.", "activation")
    return ACTIVATIONS[name]
