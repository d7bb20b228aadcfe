"""Exports the demo detector from PyTorch as a user's trainer would: one ONNX file, with its decoding in the graph."""

from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from demo.network import Head, Network

HERE = Path(__file__).parent


class Detector(nn.Module):  # type: ignore[misc]  # torch is not installed where mypy runs
    """Gives a row for each box: its centre and size in pixels, its objectness, and its class scores."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat([self._rows(*pair) for pair in zip(self.network(images), self.network.heads, strict=True)], 1)

    def _rows(self, raw: Tensor, head: Head) -> Tensor:
        _, channels, height, width = map(int, raw.shape)
        anchors, size = len(head.mask), torch.tensor(self.network.size)
        fields = raw.view(1, anchors, channels // anchors, height, width).permute(0, 1, 3, 4, 2)
        cells = torch.stack(torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy"), 2)
        offsets = fields[..., :2].sigmoid() * head.scale_x_y - (head.scale_x_y - 1) / 2
        centres = (offsets + cells) * (size / torch.tensor([width, height]))
        sizes = fields[..., 2:4].exp() * (head.anchors[head.mask] * size).view(anchors, 1, 1, 2)
        return torch.cat([centres, sizes, fields[..., 4:].sigmoid()], 4).flatten(1, 3)


def main() -> None:
    network, path = Network(HERE / "shapes.cfg"), HERE / "shapes.onnx"
    network.load_weights(HERE / "shapes.weights")
    picture = torch.zeros(1, 3, *reversed(network.size))
    ends = {"input_names": ["images"], "output_names": ["output0"]}
    torch.onnx.export(Detector(network).eval(), (picture,), path, opset_version=17, dynamo=False, **ends)
    proto, names = onnx.load(path), (HERE / "shapes.names").read_text().split()
    onnx.helper.set_model_props(proto, {"names": str(dict(enumerate(names))), "license": "Apache-2.0"})
    onnx.save(proto, path)


if __name__ == "__main__":
    main()
