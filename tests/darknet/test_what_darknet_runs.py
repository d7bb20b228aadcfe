"""Files that Darknet runs, or that other trainers write in its format, are read as Darknet reads them."""

import re
import struct

import numpy as np
import pytest

from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.runtime.tasks.pictures import prepare, read_picture
from edgekiln.sources.darknet.read import read_model
from tests.darknet.test_bad_files import CFG, WEIGHTS, read, refusal, saved
from tests.support import needs

VALUES = np.frombuffer(WEIGHTS[20:], "<f4")


@pytest.mark.parametrize(("case", "stem"), [("tiny-negative-variance", "net"), ("zero-anchor", "zero")])
def test_published_oddities_convert(case, stem):
    folder = needs.data(f"cases/{case}")
    model = read_model(folder / f"{stem}.cfg", folder / f"{stem}.weights")
    outputs = onnx_network(to_onnx(model))(prepare(read_picture(folder / "picture.jpg"), model.spec))
    assert all(np.isfinite(output).all() and output.std() > 0 for output in outputs)


@pytest.mark.parametrize("header", [(0, 0, 0, 32000, 0), (0, 1, 0, 32000), (0, 2, 5, 32000), (0, 0, 0, 0, 0)])
def test_the_headers_that_pytorchs_ports_write(tmp_path, header):
    weights = struct.pack(f"<{len(header)}i", *header) + VALUES.tobytes()
    assert saved(read(tmp_path, weights=weights), tmp_path / "a") == saved(read(tmp_path), tmp_path / "b")


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        (WEIGHTS[:20] + VALUES.astype("<f2").tobytes(), "half precision"),
        (WEIGHTS[:20] + VALUES.astype("<f8").tobytes(), "double precision"),
        (b"\x80\x02\x8a\x0a" + WEIGHTS, "a pickle"),
    ],
    ids=["half", "double", "pickle"],
)
def test_other_ways_of_saving_are_named(tmp_path, weights, cause):
    assert cause in refusal(tmp_path, weights=weights)


@pytest.mark.parametrize(
    ("line", "warning"),
    [
        ("trained on the old data", "is no key=value"),
        ("my_own_note=1", "has the key 'my_own_note'"),
        ("nms_kind=softnms", "so it is the default"),
    ],
)
def test_a_line_that_darknet_passes_over_gives_one_warning_and_the_same_model(tmp_path, caplog, line, warning):
    def outputs(model):
        return onnx_network(to_onnx(model))(np.full((model.spec.height, model.spec.width, 3), 99, np.uint8))[-1]

    np.testing.assert_array_equal(
        outputs(read(tmp_path, cfg=CFG.replace("[yolo]", f"[yolo]\n{line}", 1))), outputs(read(tmp_path))
    )
    assert sum(warning in message for message in caplog.messages) == 1


def test_missing_anchors_get_darknets_default(tmp_path, caplog):
    model = read(tmp_path, cfg=re.sub(r"(anchors\s*=.*),\s*\d+\s*,\s*\d+", r"\1", CFG))
    assert (0.5, 0.5) in [anchor for head in model.spec.heads for anchor in head.anchors] and "0.5" in caplog.text


def test_a_key_in_capitals_is_told_to_be_lower_case(tmp_path):
    assert "write width=, in lower case" in refusal(tmp_path, cfg=CFG.replace("width", "WIDTH", 1))


def test_a_binary_cfg_is_said_to_hold_nul_bytes(tmp_path):
    assert "NUL bytes" in refusal(tmp_path, cfg=CFG + "\0\0\0")
