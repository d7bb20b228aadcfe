import itertools
import json
import subprocess
import sys
from pathlib import Path

import pytest

from edgekiln.devices.vitis.arch import read_arch
from edgekiln.devices.vitis.dpu import BANK_DEPTH, Dpu, stock_fingerprint
from edgekiln.errors import KilnError
from tests.support import needs

ACTIVATIONS = {"relu": "relu", "relu_six": "relu6", "leaky_relu": "leaky"}


@pytest.fixture(scope="module")
def describe(tmp_path_factory):
    """AMD's own description of each fingerprint or name."""
    compiler = needs.program("g++", "g++")
    for header, package in (("vitis/ai", "libtarget-factory-dev"), ("google/protobuf", "libprotobuf-dev")):
        if not Path("/usr/include", header).exists():
            needs.missing(f"the Debian package {package} is not installed")
    program = tmp_path_factory.mktemp("target") / "describe"
    source = Path(__file__).with_name("describe_target.cpp")
    subprocess.run([compiler, source, "-o", program, "-ltarget-factory", "-lprotobuf"], check=True)

    def run(words):
        done = subprocess.run([program], input="\n".join(words), capture_output=True, text=True, check=True)
        return [json.loads(line) for line in done.stdout.splitlines()]

    return run


def fingerprints(base, sizes, bits):
    for size, chosen in itertools.product(range(sizes), itertools.product((0, 1), repeat=len(bits))):
        yield base | size | sum(on << bit for on, bit in zip(chosen, bits, strict=True))


def assert_engine(engine, theirs, limit):
    assert (f"1-{engine.kernel}", f"1-{engine.stride}") == (theirs[limit]["kernel_size"], theirs[limit]["stride"])


def activations(engine):
    return {"linear", *(ACTIVATIONS[kind] for kind in engine["nonlinear"]["nonlinear_type"])}


def test_decoding_agrees_with_amds_library(describe):
    values = [
        *fingerprints(0x101000002010200, 12, (10, 24, 26, 28, 29)),
        *fingerprints(0x100002002010100, 11, (14, 24, 26, 28, 29, 31)),
    ]
    for value, target in zip(values, describe(map(hex, values)), strict=True):
        dpu, conv = Dpu.from_fingerprint(value), target["conv_engine"]
        assert target["name"].startswith(dpu.name)
        assert dpu.pixel_parallel == conv["pixel_parallel"]
        assert dpu.channel_parallel == conv["input_channel_parallel"] == conv["output_channel_parallel"]
        assert dpu.bank_groups == len(conv["input_bank"])
        assert dpu.channel_augmentation == ("channel_augmentation" in conv)
        assert {bank["bank_depth"] for bank in target["bank_group"]} == {BANK_DEPTH}
        assert_engine(dpu.conv, conv, "conv_limit")
        gated = {"hard_swish"} if "hsigmoid" in target.get("alu_engine", {}).get("alu_type", ()) else set()
        assert dpu.conv.activations == activations(conv) | gated
        depthwise = target.get("alu_engine") or target.get("dwconv_engine")
        assert (dpu.depthwise is None) == (depthwise is None)
        if depthwise:
            assert_engine(dpu.depthwise, depthwise, "alu_limit" if dpu.isa else "dwconv_limit")
            assert dpu.depthwise.activations == activations(depthwise) | gated
            assert dpu.alu_parallel == depthwise["pixel_parallel"]
        if dpu.isa:
            assert_engine(dpu.pool, depthwise, "alu_limit")
            assert depthwise["pad_limit"]["pad_top"] == f"0-{dpu.pool.leading_pad}"
        else:
            assert_engine(dpu.pool, target["pool_engine"], "max_limit")


def test_target_names_mean_what_they_do_in_amds_library(describe, tmp_path):
    names = [f"DPUCZDX8G_ISA1_B{size}" for size in (512, 800, 1024, 1152, 1600, 2304, 3136, 4096)]
    for name, target in zip(names, describe(names), strict=True):
        (tmp_path / "arch.json").write_text(json.dumps({"target": name}))
        assert read_arch(tmp_path / "arch.json", "vitis-2.5") == 0x101 << 48 | int(target["feature_code"])


def test_stock_fingerprints_are_those_of_amds_files():
    for device, file in (("ultra96", "arch_ultra96.json"), ("zcu102", "arch_zcu102_waa.json")):
        assert stock_fingerprint(device) == read_arch(needs.data(f"vitis/arch/{file}"))


def test_overlays_differ_as_their_designs_do():
    old, new, camera = (
        Dpu.from_fingerprint(stock_fingerprint("kv260", overlay)) for overlay in (None, "vitis-3.0", "smartcam")
    )
    assert (old.name, old.argmax) == ("DPUCZDX8G_ISA1_B4096", False)
    assert (new.name, new.argmax) == ("DPUCZDX8G_ISA1_B4096", True)
    assert camera.name == "DPUCZDX8G_ISA1_B3136"
    with pytest.raises(KilnError, match=r"zcu104 has no stock overlay 'smartcam'.*vitis-2.5, vitis-3.0"):
        stock_fingerprint("zcu104", "smartcam")


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (0x603000B16011861, "of a DPUCVDX8G"),
        (0, "15 hex digits"),
        (-1, "15 hex digits"),
        (0x10100001601040, "15 hex digits"),
        (0x102000016010407, "15 hex digits"),
        (0x10100001601040C, "no DPU's size"),
        (0x1000020F601440B, "no DPU's size"),
        (0x101000014010407, "no image banks"),
    ],
)
def test_other_fingerprints_are_refused(value, message):
    with pytest.raises(KilnError, match=message):
        Dpu.from_fingerprint(value)


def test_planning_can_import_it_without_numpy():
    code = "import sys, edgekiln.devices.vitis.arch; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
