"""Darknet files as people really have them: each gives the clean result, or a message that names the cause."""

import re
import struct

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edgekiln.errors import KilnError
from edgekiln.formats.onnx.session import onnx_network
from edgekiln.formats.onnx.writer import to_onnx
from edgekiln.model.files import save_model
from edgekiln.runtime.tasks.detection.decode import decode
from edgekiln.sources.darknet.read import read_model
from tests.support.needs import ROOT
from tests.support.networks import read_outline, write_seeded_weights

CFG = (ROOT / "demo/shapes.cfg").read_text()
WEIGHTS = (ROOT / "demo/shapes.weights").read_bytes()
NAMES = "circle\nsquare\ntriangle\nstar\nheart\n"


def read(folder, cfg=CFG, weights=WEIGHTS, names=NAMES, encoding="utf-8", **options):
    (folder / "my net.cfg").write_bytes(cfg.encode(encoding))
    (folder / "bëst.weights").write_bytes(weights)
    (folder / "obj.names").write_bytes(names.encode(encoding))
    return read_model(folder / "my net.cfg", folder / "bëst.weights", folder / "obj.names", **options)


def refusal(folder, **files):
    with pytest.raises(KilnError) as caught:
        read(folder, **files)
    return str(caught.value)


def saved(model, path):
    save_model(model, path)
    return path.read_bytes()


@pytest.mark.parametrize(
    "files",
    [
        {"cfg": CFG.replace("\n", "\r\n"), "names": NAMES.replace("\n", "\r\n"), "encoding": "utf-8-sig"},
        {"cfg": CFG.replace("\n", "\r"), "names": NAMES.rstrip()},
        {"encoding": "utf-16"},
        {
            "cfg": CFG.replace("=", "\t=\xa0") + "\n\n; the end\n",
            "names": f"# classes\n{NAMES}\n \n".replace("\n", " \t\n"),
        },
        {"cfg": CFG + "# Größe\n", "encoding": "cp1252"},
        {"cfg": re.sub(r"(filters=\d+)", r"\1 # was 3, once", CFG)},
    ],
)
def test_saved_any_way_the_model_is_the_same(tmp_path, files):
    assert saved(read(tmp_path, **files), tmp_path / "a") == saved(read(tmp_path), tmp_path / "b")


def test_weights_of_another_class_count_are_told_by_size(tmp_path):
    (tmp_path / "coco.cfg").write_text(CFG.replace("classes=5", "classes=80").replace("filters=30", "filters=255"))
    other = write_seeded_weights(tmp_path / "coco.cfg", tmp_path / "coco.weights").read_bytes()
    message = refusal(tmp_path, weights=other)
    assert f"has {len(other):,} bytes, but" in message
    assert f"needs {len(WEIGHTS):,}." in message
    line = CFG.split("\n").index("classes=5") + 1
    assert f"fits a model with 80 classes; the cfg has classes=5 (line {line})" in message


def spoilt(value, index):
    return WEIGHTS[: 20 + 4 * index] + struct.pack("<f", value) + WEIGHTS[24 + 4 * index :]


FILTERS = int(re.search(r"filters=(\d+)", CFG)[1])


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        (b"", "has 0 bytes, too few"),
        (WEIGHTS[:-1001], "cut off"),
        (WEIGHTS + bytes(4), "belongs to a larger model"),
        (WEIGHTS[: 20 + 4 * FILTERS * (4 + 27)], "like the pretrained part"),
        (b"<!DOCTYPE html><html>Sign in to continue</html>", "is a web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"PK\x03\x04" + bytes(100), "PyTorch checkpoint"),
        (spoilt(np.nan, 5000), "NaN or infinite values in the kernel of [convolutional] at"),
        (spoilt(-1, 3 * FILTERS), "negative values in the variance"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_weights_are_named(tmp_path, weights, expected):
    assert expected in refusal(tmp_path, weights=weights)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("classes=5", "classes=4", "needs filters=27 in the convolution before it"),
        ("activation=leaky", "activation=leakey", "Did you mean 'leaky'?"),
        ("activation=leaky", "activation=leaky # was mish", "reads the comment after activation="),
        ("batch_normalize=1", "batch_normalise=1", "Did you mean 'batch_normalize'?"),
        ("batch_normalize=1", "xnor=1", "binary convolutions"),
        ("[maxpool]", "[lstm]", "Recurrent networks are not supported"),
        ("[maxpool]", "[MaxPool]", "Did you mean 'maxpool'?"),
        ("scale_x_y=1.2", "scale_x_y=1,2", "with a point for decimals"),
        ("width=160", "width=100000", "must be from 1 to 8,192"),
        ("channels=3", "channels=4", "only grey (1) and RGB (3)"),
        ("size=3", "size=three", "is not a number"),
    ],
)
def test_a_bad_cfg_line_is_named_with_its_number(tmp_path, old, new, expected):
    message = refusal(tmp_path, cfg=CFG.replace(old, new))
    assert f"my net.cfg, line {CFG[: CFG.index(old)].count(chr(10)) + 1}: " in message
    assert expected in message


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"names": "circle\nsquare\n"}, "has 2 names, but the cfg has classes=5"),
        ({"names": NAMES.replace("star", "étoile"), "encoding": "cp1252"}, "line 4: the byte 0xe9 is not UTF-8"),
        ({"cfg": "<html>"}, "download the raw file"),
        ({"cfg": CFG + "[dropout]\n" * 5000}, "the limit is 5,000"),
        ({"cfg": CFG + "#" * 3_000_000}, "the limit for it is 2,097,152"),
        ({"cfg": re.sub(r"filters=\d+", "filters=60000", CFG)}, "which is the limit"),
        ({"size": [150, 128]}, "multiples of the network's stride"),
        ({"masks": [[0, 1, 2]]}, "has 1 lists, but"),
        ({"masks": [[0, 1, 2], [4, 5, 6]]}, "num=6 allows 0 to 5"),
    ],
)
def test_other_faults_are_named(tmp_path, files, expected):
    assert expected in refusal(tmp_path, **files)


def test_size_and_masks_replace_the_cfgs(tmp_path):
    plain, changed = read(tmp_path), read(tmp_path, size=[320, 192], masks=[[5, 4, 3], [0, 1, 2]])
    assert changed.shapes[changed.outputs[0]][1:] == (192 // 16, 320 // 16)
    assert sorted(changed.spec.heads[0].anchors) == sorted(max(plain.spec.heads, key=lambda head: head.anchors).anchors)


LINES = CFG.split("\n")
VALUES = ["0", "1", "2", "3", "-1", "-7", "99", "1e9", "0.5", "", "x", "1,2", "-1,-2", "nan", "mish", "logistic"]
EXTRA = "[route] [shortcut] [upsample] [maxpool] [reorg] [reorg3d] [avgpool] [sam] [region] [yolo] [batchnorm] [net]"
EXTRA += " from=-2 layers=-1 groups=2 dilation=2 stride_x=2 antialiasing=1 share_index=-2 padding=3 new_coords=1"
EDITS = st.tuples(
    st.integers(0, len(LINES) - 1), st.sampled_from(["", *EXTRA.split(), *(f"={each}" for each in VALUES)])
)


@settings(max_examples=300, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck), database=None)
@given(edits=st.lists(EDITS, min_size=1, max_size=3))
def test_a_mutated_cfg_gives_a_working_model_or_a_clear_error(tmp_path, edits):
    lines = list(LINES)
    for index, edit in edits:
        lines[index] = lines[index].partition("=")[0] + edit if edit.startswith("=") else edit
    cfg = tmp_path / "net.cfg"
    cfg.write_text("\n".join(lines))
    try:
        outline = read_outline(cfg)
    except KilnError as error:
        assert "net.cfg" in str(error)
        return
    if outline.operations < 1e9:
        model = read_model(cfg, write_seeded_weights(cfg, tmp_path / "net.weights"))
        spec = model.spec
        outputs = onnx_network(to_onnx(model))(np.zeros((spec.height, spec.width, spec.channels), np.uint8))
        assert [output.shape for output in outputs] == [model.shapes[name] for name in model.outputs]
        assert len(decode(outputs, spec, (640, 480), limit=5)) <= 5


@settings(max_examples=100, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck), database=None)
@given(
    start=st.integers(0, 40) | st.integers(0, len(WEIGHTS)),
    cut=st.sampled_from([0, 4, 8, 10**6]),
    data=st.binary(max_size=8),
)
def test_mutated_weights_give_a_finite_model_or_a_clear_error(tmp_path, start, cut, data):
    try:
        model = read(tmp_path, weights=WEIGHTS[:start] + data + WEIGHTS[start + (cut or len(data)) :])
    except KilnError as error:
        assert "bëst.weights" in str(error)
    else:
        assert all(np.isfinite(conv.weight).all() and np.isfinite(conv.bias).all() for conv in model.convs)
