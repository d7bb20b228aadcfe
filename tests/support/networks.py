"""Models for tests: Darknet's reference cases, and any cfg with seeded weights."""

import struct

import numpy as np

from edgekiln.sources.darknet.cfg import parse_cfg
from edgekiln.sources.darknet.network import build_model
from edgekiln.sources.darknet.read import read_model
from edgekiln.sources.darknet.weights import WeightCounter
from tests.support import needs

LAYER_CASES = needs.data_cases("layers/*/")
TRAINED = needs.data_cases("models/*/")


class SeededWeights:
    """Draws weights that keep activations near 1 through a deep network, and remembers them in file order."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.arrays = []

    def take(self, section, what, *shape):
        if what == "kernel":
            values = self.random.standard_normal(shape, np.float32) * np.float32(np.prod(shape[1:]) ** -0.5)
        elif what in ("bias", "mean"):
            values = self.random.normal(0, 0.1, shape)
        else:
            values = self.random.uniform(0.7, 1.3, shape)
        self.arrays.append(values.astype("<f4"))
        return self.arrays[-1].copy()


def write_seeded_weights(cfg, path, seed=0):
    weights = SeededWeights(seed)
    build_model(parse_cfg(cfg), weights)
    with path.open("wb") as file:
        file.write(struct.pack("<3iq", 0, 2, 5, 0))
        for array in weights.arrays:
            array.tofile(file)
    return path


def read_outline(cfg):
    """The layers, shapes and heads of a cfg alone. Its weights are placeholders that take no memory."""
    return build_model(parse_cfg(cfg), WeightCounter())


def seeded_model(cfg, seed=0, size=None):
    return build_model(parse_cfg(cfg), SeededWeights(seed), size)


def model_from_text(text, folder, seed=0):
    cfg = folder / "net.cfg"
    cfg.write_text(text)
    return seeded_model(cfg, seed)


def reference_case(case):
    """A model of the reference data, its prepared pixels (HWC), and Darknet's head outputs (CHW) for them."""
    folder = needs.data(case)
    stem = "net" if case.startswith("layers") else folder.name
    model = read_model(folder / f"{stem}.cfg", folder / f"{stem}.weights", next(folder.glob("*.names"), None))
    with np.load(folder / "heads.npz") as stored:
        return model, stored["input"].transpose(1, 2, 0), [stored[f"head{i}"] for i in range(len(stored.files) - 1)]


def assert_heads_close(found, expected, tolerance=1e-3):
    assert [head.shape for head in found] == [head.shape for head in expected]
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=tolerance, rtol=0)
