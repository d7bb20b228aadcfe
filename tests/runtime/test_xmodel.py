"""The xmodel reader against Debian's `xir`, and the check against files that AMD compiled."""

import copy
import json
import re
import subprocess
import sys

import pytest

from edgekiln.errors import KilnError
from edgekiln.runtime.backends.vitis.xmodel import read_xmodel
from edgekiln.runtime.backends.vitis.xmodel_check import check_xmodel
from tests.support import needs
from tests.support.pythons import python36

COMPILED = needs.data_cases("vitis/compiled/**/*.xmodel")
DENSEBOX = "vitis/compiled/densebox_640_360/densebox_640_360.xmodel"
DENSEBOX_DPU = {
    "fingerprint": "0x101000016010406",
    "input": {"shape": [1, 360, 640, 3], "fix_point": 0},
    "outputs": [
        {"layer_name": "bb-output", "shape": [1, 96, 160, 4], "fix_point": 0},
        {"layer_name": "pixel-conv", "shape": [1, 96, 160, 2], "fix_point": 4},
    ],
}


def xir(*arguments):
    command = [needs.program("xir", "libxir-utils"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def dumped_ops(path):
    """Each op's type and tensor, by the op's name."""
    ops = {}
    for block in re.findall(r"^op_node \{\n(.*?)^\}", xir("dump_txt", path), re.DOTALL | re.MULTILINE):
        head, _, tensor = block.partition("  output_tensor {")
        name, kind = re.search(r'op_name: "(.*)"\s+op_type: "(.*)"', head).groups()
        fix_point = re.search(r'key: "fix_point"\s+value \{\s+int32_value: (-?\d+)', tensor)
        shape = tuple(map(int, re.findall(r"tensor_dim: (\d+)", tensor)))
        ops[name] = kind, (re.search(r'tensor_name: "(.*)"', tensor)[1], shape, fix_point and int(fix_point[1]))
    return ops


@pytest.mark.parametrize("case", COMPILED)
def test_agrees_with_xir(case):
    path = needs.data(case)
    xmodel, ops = read_xmodel(path), dumped_ops(path)
    listed = re.findall(r"^    (\S+) \[device=(\w+)(.*)\]$", xir("subgraph", path), re.MULTILINE)
    assert sorted((s.name, s.device) for s in xmodel.subgraphs) == sorted(row[:2] for row in listed)
    assert {op.name: op.kind for s in xmodel.subgraphs for op in s.ops} == {name: op[0] for name, op in ops.items()}
    assert xmodel.on("DPU")
    for subgraph in xmodel.on("DPU"):
        (details,) = (row[2] for row in listed if row[0] == subgraph.name)
        fingerprint, name, inputs, outputs = re.match(r",\w+=(\w+),DPU=(\w+),I=\[(.*)\],O=\[(.*)\]", details).groups()
        assert (subgraph.fingerprint, subgraph.dpu_name) == (int(fingerprint, 16), name)
        assert (len(subgraph.inputs), len(subgraph.outputs)) == (inputs.count("0x"), outputs.count("0x"))
        assert set(subgraph.inputs + subgraph.outputs) <= {tensor for _, tensor in ops.values()}
        downloads = {ops[op.name][1] for op in subgraph.ops if op.kind == "download"}
        assert downloads <= set(subgraph.outputs)
    assert f'key: "xcompiler.{xmodel.compiler_version}"' in xir("dump_txt", path)


def test_python36_with_old_protobuf_reads_the_same():
    paths = [needs.data(case) for case in COMPILED]
    code = "import sys, json, pathlib; from runtime.backends.vitis.xmodel import read_xmodel\n"
    code += "print(json.dumps([read_xmodel(pathlib.Path(path)) for path in sys.argv[1:]]))"
    output = subprocess.check_output([python36(), "-B", "-c", code, *paths], cwd=needs.ROOT / "scripts/edgekiln")
    assert json.loads(output) == json.loads(json.dumps([read_xmodel(path) for path in paths]))


def test_the_digest_covers_code_and_parameters_but_no_build_path(tmp_path):
    path = needs.data(DENSEBOX)
    data, digest = path.read_bytes(), read_xmodel(path).digest

    def digest_with(old, new):
        assert old in data
        (tmp_path / "changed.xmodel").write_bytes(data.replace(old, new))
        return read_xmodel(tmp_path / "changed.xmodel").digest

    assert digest_with(b"/group/modelzoo/", b"/other/building/") == digest
    xir("dump_bin", path, tmp_path / "parts")
    parameters = (tmp_path / "parts" / "REG_0.bin").read_bytes()
    first_instructions = bytes.fromhex("00c01701001c0000001c00000000000058020000")  # as `xir dump_txt` shows them
    for part in (parameters, first_instructions):
        assert digest_with(part, bytes([part[0] ^ 1]) + part[1:]) != digest


def test_accepts_a_file_that_fits():
    xmodel = read_xmodel(needs.data(DENSEBOX))
    check_xmodel(xmodel, DENSEBOX_DPU, "a.xmodel")
    assert [op.kind for op in xmodel.cpu_ops] == ["fix2float"] * 2


@pytest.mark.parametrize(
    ("case", "fingerprint", "message"),
    [
        ("compiled/tf2_custom_op_v20.xmodel", "0x1000020f6014407", r"(?s)2 DPU subgraphs.*custom_layer \(Mylayer\)"),
        ("compiled/tf2_custom_op_v25.xmodel", "0x101000016010407", r"(?s)2 DPU subgraphs.*custom_layer \(Mylayer\)"),
        ("compiled/tf2_custom_op_v30.xmodel", "0x101000056010407", r"(?s)2 DPU subgraphs.*custom_layer \(Mylayer\)"),
        ("compiled/tf2_custom_op_v30.xmodel", "0x101000016010407", "0x101000056010407 .* has 0x101000016010407"),
        (DENSEBOX.removeprefix("vitis/"), "0x101000016010407", "0x101000016010406 .*B3136.* has 0x101000016010407"),
        ("uncompiled/VoxelNet_int.xmodel", "0x101000016010407", "is not compiled"),
    ],
)
def test_rejects_with_the_cause(case, fingerprint, message):
    with pytest.raises(KilnError, match=message):
        check_xmodel(read_xmodel(needs.data(f"vitis/{case}")), DENSEBOX_DPU | {"fingerprint": fingerprint}, "a.xmodel")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda dpu: dpu["input"].update(shape=[1, 640, 360, 3]), r"the input data_fixed has shape \[1, 360, 640, 3\]"),
        (lambda dpu: dpu["input"].update(fix_point=7), "fix point 0; expected .* and 7"),
        (lambda dpu: dpu["outputs"][1].update(fix_point=3), "the output pixel-conv-tiled_fixed .* fix point 4"),
        (lambda dpu: dpu["outputs"][0].update(shape=[1, 96, 160, 2]), "the output bb-output"),
        (lambda dpu: dpu["outputs"][0].update(layer_name="tiled"), "'tiled' must match one output, but matches 2"),
        (lambda dpu: dpu["outputs"][0].update(layer_name="conv2d_93"), "matches 0"),
        (lambda dpu: dpu["outputs"][0].update(layer_name="pixel"), "expected one for each"),
        (lambda dpu: dpu["outputs"].pop(), "expected one for each"),
    ],
)
def test_rejects_other_tensors(change, message):
    dpu = copy.deepcopy(DENSEBOX_DPU)
    change(dpu)
    with pytest.raises(KilnError, match=message):
        check_xmodel(read_xmodel(needs.data(DENSEBOX)), dpu, "a.xmodel")


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:400_000], lambda data: b"<html>" + data])
def test_a_damaged_file_is_named(tmp_path, damage):
    (tmp_path / "a.xmodel").write_bytes(damage(needs.data(DENSEBOX).read_bytes()))
    with pytest.raises(KilnError, match=r"a\.xmodel .* is not an xmodel, or is cut off"):
        read_xmodel(tmp_path / "a.xmodel")


def test_says_how_to_get_protobuf(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "google.protobuf", None)
    with pytest.raises(KilnError, match="pip install protobuf"):
        read_xmodel(tmp_path / "a.xmodel")
