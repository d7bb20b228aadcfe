"""Layers that the reference data lacks, against the loops of their definitions."""

import numpy as np
import pytest

from edgekiln.model.reference import trace_model
from edgekiln.sources.darknet.cfg import parse_cfg
from edgekiln.sources.darknet.network import build_model
from tests.support.networks import SeededWeights

CONV = "[convolutional]\nfilters=4\nsize=3\npad=1\nactivation=leaky\n"


def layers(tmp_path, text):
    """Each node's output for a random picture, and the arrays of the weights file."""
    head = "[convolutional]\nfilters=6\nactivation=linear\n[yolo]\nclasses=1\nanchors=4,4\n"
    (tmp_path / "net.cfg").write_text(f"[net]\nwidth=8\nheight=6\nchannels=3\n{CONV}{text}\n{head}")
    weights = SeededWeights(1)
    model = build_model(parse_cfg(tmp_path / "net.cfg"), weights)
    return dict(trace_model(model, np.random.default_rng(0).random((3, 6, 8), np.float32))), weights.arrays


def blocks(values):
    return values.reshape(4, 3, 2, 4, 2).sum(axis=(2, 4))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[upsample]\nstride=-2\nscale=0.5", lambda x: blocks(x) * 0.5),
        ("[upsample]\nscale=3", lambda x: 3 * np.kron(x, np.ones((2, 2)))),
        ("[local_avgpool]\nstride=2", lambda x: blocks(x) / 4),
        (
            "[maxpool]\nsize=1\nstride=2\nantialiasing=1",
            lambda x: sum(
                a * b / 16 * np.pad(x, ((0, 0), (1, 1), (1, 1)))[:, i : i + 6 : 2, j : j + 8 : 2]
                for i, a in enumerate((1, 2, 1))
                for j, b in enumerate((1, 2, 1))
            ),
        ),
        ("[maxpool]\nsize=1\nstride=2\nantialiasing=2", lambda x: blocks(x) / 4),
        ("[maxpool]\nsize=1\nstride_x=2", lambda x: x[:, :, ::2]),
        ("[activation]\nactivation=relie", lambda x: np.where(x > 0, x, 0.01 * x)),
    ],
)
def test_a_layer_without_weights(tmp_path, text, expected):
    found, _ = layers(tmp_path, text)
    np.testing.assert_allclose(found["layer001"], expected(found["layer000"]), atol=1e-6)


def test_batchnorm_alone(tmp_path):
    found, arrays = layers(tmp_path, "[batchnorm]")
    beta, gamma, mean, variance = (array[:, None, None] for array in arrays[2:6])
    expected = (found["layer000"] - mean) / np.sqrt(variance + 1e-5) * gamma + beta
    np.testing.assert_allclose(found["layer001"], expected, atol=1e-5)


@pytest.mark.parametrize(("kind", "normalization"), [("per_channel", "softmax"), ("per_feature", "relu")])
def test_a_weighted_shortcut_of_three_layers(tmp_path, kind, normalization):
    shortcut = f"[shortcut]\nfrom=-2,-3\nweights_type={kind}\nweights_normalization={normalization}"
    found, arrays = layers(tmp_path, CONV + CONV + shortcut)
    mix = np.exp(arrays[6] - arrays[6].max(axis=0)) if normalization == "softmax" else arrays[6]
    mix = mix / (mix.sum(axis=0) + 1e-4)
    expected = sum(gain[:, None, None] * found[f"layer00{2 - index}"] for index, gain in enumerate(mix))
    np.testing.assert_allclose(found["layer003"], expected, atol=1e-5)


def test_flipped_weights_are_stored_input_first(tmp_path):
    found, arrays = layers(tmp_path, "[convolutional]\nfilters=5\nflipped=1\nactivation=linear")
    expected = np.einsum("io,iyx->oyx", arrays[3].reshape(4, 5), found["layer000"]) + arrays[2][:, None, None]
    np.testing.assert_allclose(found["layer001"], expected, atol=1e-5)
