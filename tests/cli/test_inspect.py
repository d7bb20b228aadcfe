import onnx
import pytest

from tests.support import needs
from tests.support.command import DPU_KIT, ONNX_BUNDLE, edgekiln, unpack

CFG = needs.ROOT / "demo/shapes.cfg"
TINY = (needs.ROOT / "tests/compatibility/tiny.cfg").read_text()


def test_a_cfg_tells_the_size_of_its_weights():
    facts = edgekiln("inspect", CFG, "--json").json
    assert facts["weight_bytes"] == CFG.with_suffix(".weights").stat().st_size
    assert (facts["width"], facts["height"], facts["classes"], facts["sections"]["yolo"]) == (160, 128, 5, 2)
    assert edgekiln("inspect", CFG, "--size", 320, 256, "--json").json["operations"] == 4 * facts["operations"]


def test_operations_are_counted_from_the_layers(tmp_path):
    (tmp_path / "no suffix").write_text(TINY)
    text = edgekiln("inspect", tmp_path / "no suffix", "--layers").out
    assert f"{2 * (16 * 16 * 8 * 27 + 4 * 4 * 16 * 72 + 4 * 4 * 20 * 16):,} a picture" in text
    assert "MaxPool" in text and "8,8  16,16" in text


def test_a_layer_that_does_not_fit_the_dpu_is_a_fault_with_its_line(tmp_path):
    said = edgekiln("inspect", CFG, "--for", "kv260", "--overlay", "smartcam")
    assert said.status == 0 and "It fits DPUCZDX8G_ISA1_B3136" in said.out
    (tmp_path / "[big].cfg").write_text(TINY.replace("size=3", "size=17", 1))
    said = edgekiln("inspect", tmp_path / "[big].cfg", "--for", "kv260")
    assert said.status == 1 and "[big].cfg" in said.out and "line 7: the kernel is 17x17" in said.out


def test_a_dpu_by_fingerprint_arch_file_or_query(tmp_path):
    (tmp_path / "arch.json").write_text('{"target": "DPUCZDX8G_ISA1_B4096"}')
    (tmp_path / "query.txt").write_text('$ xdputil query\n{"kernels": [{"fingerprint":"0x101000016010407"}]}')
    for thing in ("0x101000016010407", tmp_path / "arch.json", tmp_path / "query.txt"):
        facts = edgekiln("inspect", thing, "--json").json
        assert (facts["name"], facts["fingerprint"]) == ("DPUCZDX8G_ISA1_B4096", "0x101000016010407")
    assert "kv260 (vitis-2.5)" in edgekiln("inspect", "0x101000016010407").out


def test_amds_xmodels():
    xmodel = needs.data("vitis/compiled/tf2_custom_op_v25.xmodel")
    facts = edgekiln("inspect", xmodel, "--json").json
    (fingerprint,) = {each["fingerprint"] for each in facts["subgraphs"] if each["device"] == "DPU"}
    assert facts["compiler_version"] == "2.5.0" and edgekiln("inspect", xmodel, "--for", fingerprint).status == 0
    said = edgekiln("inspect", xmodel, "--for", "ultra96")
    assert said.status == 1 and "would refuse it" in said.out
    said = edgekiln("inspect", needs.data("vitis/uncompiled/VoxelNet_int.xmodel"))
    assert said.status == 1 and "no DPU subgraph" in said.out


def test_an_onnx_file_is_judged_for_a_device(tmp_path):
    file = unpack(ONNX_BUNDLE, tmp_path) / "tiny_onnx.onnx"
    said = edgekiln("inspect", file, "--for", "onnx")
    assert said.status == 0 and "1 x 3 x 32 x 32" in said.out
    model = onnx.load(file)
    next(each for each in model.graph.node[0].attribute if each.name == "strides").ints[:] = [1, 2]
    del model.graph.value_info[:]
    onnx.save(model, file)
    said = edgekiln("inspect", file, "--for", "unity-barracuda", "--json")
    assert said.status == 1 and said.json["layout"] == "NHWC" and "stride" in " ".join(said.json["faults"])


def test_a_kit_is_not_called_a_bundle():
    text = edgekiln("inspect", DPU_KIT).out
    assert "tiny_kv260 (kv260, int8, kit)" in text and "not yet" in text and "0x101000016010407" in text


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["0x12"], "not the fingerprint of a DPUCZDX8G"),
        (["0xzz"], "is no DPU"),
        ([CFG.with_name("shape.cfg")], "Did you mean 'shapes.cfg'?"),
        ([CFG.with_suffix(".weights")], "not a kind of file"),
        ([CFG, "--for", "kv620"], "Did you mean 'kv260'?"),
        ([CFG, "--overlay", "smartcam"], "Name the board"),
        ([DPU_KIT, "--for", "kv260"], "--for means nothing"),
    ],
)
def test_mistakes_are_messages(arguments, phrase):
    said = edgekiln("inspect", *arguments)
    assert said.status == 1 and phrase in said.err
