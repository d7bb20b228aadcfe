import pytest

from edgekiln.devices.vitis.prepare import prepare
from edgekiln.errors import KilnError
from tests.support.dpu_models import B512, ISA0, STOCK, cfg, conv, section
from tests.support.networks import model_from_text


def refusal(text, folder, dpu=STOCK, replace_mish=None):
    with pytest.raises(KilnError) as caught:
        prepare(model_from_text(text, folder), dpu, replace_mish=replace_mish)
    return str(caught.value)


@pytest.mark.parametrize(
    ("before", "layer", "dpu", "message"),
    [
        (conv(), conv(size=17), STOCK, "the kernel is 17x17, and the limit is 16x16"),
        (conv(), conv(stride=2, dilation=8), STOCK, "the DPU cannot dilate this convolution by 8"),
        (conv(), conv(stride=9), STOCK, "the stride is 9, and the limit is 8"),
        (conv(), conv(size=1, pad=0, padding=9), STOCK, "the padding is 9, and must be less than the kernel's size"),
        (conv(), conv(8, 33, "relu", groups=8), STOCK, "the padding is 16, and the limit is 15"),
        (conv(1824, 1), conv(), B512, "a 3x3 kernel on 1,824 channels needs a bank depth of 2,052"),
        (conv(), conv(2049, 1), B512, "the layer has 2,049 channels, and the limit is 2,048"),
        (conv(), section("maxpool", size=9, stride=9, padding=0), ISA0, "the pool is 9x9, and the limit is 8x8"),
        (conv(), section("maxpool", size=3, stride=1, padding=4), STOCK, "the pool has its own padding="),
        (conv(), conv(activation="tanh"), STOCK, "the DPU has no tanh activation"),
        (conv(), section("reorg", stride=2), STOCK, "edgekiln cannot put [reorg] on the DPU"),
    ],
)
def test_each_limit_is_reported_at_its_line(tmp_path, before, layer, dpu, message):
    line = cfg(before, head="").count("\n") + 1
    found = refusal(cfg(before, layer), tmp_path, dpu)
    assert f"net.cfg does not fit the DPU {dpu.name}" in found
    assert any(f" {line}" in each.split(":")[0] and message in each for each in found.splitlines())


@pytest.mark.parametrize(
    "layers", [[conv(size=16, stride=8)], [conv(1816, 1), conv()], [conv(2048, 1)], [conv(size=2, pad=0, padding=1)]]
)
def test_the_limits_themselves_fit(tmp_path, layers):
    assert prepare(model_from_text(cfg(*layers), tmp_path), B512, replace_mish=None)[1] == []


def test_all_faults_come_in_one_error(tmp_path):
    found = refusal(cfg(conv(activation="tanh"), conv(activation="tanh"), conv(size=17)), tmp_path)
    assert "lines 5, 10: the DPU has no tanh" in found and "line 15: the kernel" in found


def test_mish_is_refused_with_the_way_to_allow_it(tmp_path):
    text = cfg(conv(activation="mish"), conv(activation="swish"))
    found = refusal(text, tmp_path)
    assert "line 5: the DPU has no mish." in found and "line 10: the DPU has no swish." in found
    assert found.endswith("replace_activations to hard-swish or leaky.")
    assert refusal(text, tmp_path, ISA0, "hard_swish").endswith("replace_activations to leaky.")
    model, rewrites = prepare(model_from_text(text, tmp_path), ISA0, replace_mish="leaky")
    assert [node.activation.kind for node in model.convs] == ["mish", "swish", "linear"] and not rewrites
