"""Each limit passes at its edge and fails one step beyond it, in a file that was written and read back."""

from dataclasses import replace

import pytest

from edgekiln.devices.vitis.check_limits import check_limits
from edgekiln.devices.vitis.fix_reader import read_fixed
from edgekiln.devices.vitis.fix_writer import write_fixed
from edgekiln.model.activations import HARD_SWISH, LEAKY, LINEAR, RELU6, Activation
from edgekiln.model.fixed import Fix, FixedModel
from tests.support import needs
from tests.support.dpu_models import cfg, conv, section
from tests.support.networks import model_from_text

PLAIN, LEAK, SWISH, SUM, POOL, JOIN, HEAD = (f"layer00{index}" for index in range(7))
TEXT = cfg(
    conv(stride=2),
    conv(),
    conv(),
    section("shortcut", **{"from": 1}),
    section("maxpool", size=2, stride=1),
    section("route", layers="-1,0"),
)
ACTIVATIONS = {PLAIN: LINEAR, LEAK: Activation("leaky", 26 / 256), SWISH: HARD_SWISH}
CONV = Fix(4, weight=7, bias=7)
FIXES = dict.fromkeys((PLAIN, LEAK, HEAD), CONV) | dict.fromkeys((SUM, POOL, JOIN), Fix(4))
FIXES |= {"input": Fix(7), SWISH: replace(CONV, before_activation=4, gate=7)}


@pytest.fixture
def faults(tmp_path):
    def check(changes=(), activations=(), vai_q=False):
        model, chosen = model_from_text(TEXT, tmp_path), ACTIVATIONS | dict(activations)
        model = model.with_nodes(replace(node, activation=chosen.get(node.name, LINEAR)) for node in model.nodes)
        fixes = FIXES | {name: replace(FIXES[name], **values) for name, values in dict(changes).items()}
        write_fixed(FixedModel(model, fixes), tmp_path / "a.pb")
        return check_limits(read_fixed(tmp_path / "a.pb"), vai_q=vai_q)

    return check


def test_a_sound_graph_passes(faults):
    assert faults() == faults(vai_q=True) == []


@pytest.mark.parametrize(
    ("name", "field", "edge", "beyond", "fault", "vai_q_keeps_it"),
    [
        ("input", "output", 7, 8, "input: position is 8", True),
        ("input", "output", 7, 6, "input: position is 6", False),
        (HEAD, "output", 11, 12, f"{HEAD}: shift_cut is -1", True),
        (HEAD, "output", -5, -6, f"{HEAD}: shift_cut is 17", True),
        (HEAD, "bias", -4, -5, f"{HEAD}: shift_bias is 16", False),
        (HEAD, "bias", -4, -6, f"{HEAD}: shift_bias is 17", True),
        (HEAD, "bias", 20, 21, f"{HEAD}: shift_bias is -10", True),
        (LEAK, "bias", 11, 12, f"{LEAK}: shift_bias is -1", False),
        (PLAIN, "padded", 7, 6, f"{PLAIN}: the position of the padded input is 6", False),
        (LEAK, "output", 11, 12, f"{SUM}: the spread of the inputs' positions is 8", False),
        (SUM, "output", 11, 12, f"{SUM}: shift_write is -8", False),
        (SUM, "output", -11, -12, f"{SUM}: shift_write is 16", False),
        (SUM, "output", 4, 5, f"{POOL}: the position of its input {SUM} is 5", False),
        (PLAIN, "output", 4, 3, f"{JOIN}: the position of its input {PLAIN} is 3", True),
        (SWISH, "before_activation", 0, -1, f"{SWISH}: the position before hard-swish is -1", True),
        (SWISH, "before_activation", 15, 16, f"{SWISH}: the position before hard-swish is 16", False),
        (SWISH, "before_activation", 11, 12, f"{SWISH}: shift_cut is -1", True),
        (SWISH, "gate", 7, 6, f"{SWISH}: the position of the hard sigmoid is 6", True),
        (SWISH, "gate", 18, 19, f"{SWISH}: shift_sigmoid is -1", False),
        (SWISH, "output", 11, 12, f"{SWISH}: shift_swish is -1", False),
        (SWISH, "output", -4, -5, f"{SWISH}: shift_swish is 16", False),
    ],
)
def test_each_limit(faults, name, field, edge, beyond, fault, vai_q_keeps_it):
    rule = fault.rpartition(" is ")[0]
    assert not any(line.startswith(rule) for line in faults({name: {field: edge}}))
    assert any(line.startswith(f"{fault}, ") for line in faults({name: {field: beyond}}))
    assert any(line.startswith(rule) for line in faults({name: {field: beyond}}, vai_q=True)) == vai_q_keeps_it


@pytest.mark.parametrize("vai_q", [False, True])
def test_activations(faults, vai_q):
    assert faults(activations={LEAK: LEAKY}, vai_q=vai_q) == [f"{LEAK}: the leaky slope is 0.1, and must be 26/256"]
    assert faults(activations={SUM: RELU6}, vai_q=vai_q) == [f"{SUM}: the DPU has no Add with a relu6 activation"]


@pytest.mark.parametrize("file", needs.data_cases("vitis/quantized/*.pb"))
def test_amds_own_files_pass(file):
    assert check_limits(read_fixed(needs.data(file)), vai_q=True) == []
