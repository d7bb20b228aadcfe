from dataclasses import replace

import numpy as np
import pytest

from edgekiln.devices.vitis.check_limits import check_limits
from edgekiln.devices.vitis.dpu import Dpu, stock_fingerprint
from edgekiln.devices.vitis.fix_reader import read_fixed
from edgekiln.devices.vitis.fix_writer import write_fixed
from edgekiln.devices.vitis.number_format import DPU_LIMITS
from edgekiln.devices.vitis.prepare import rewrite_exactly
from edgekiln.errors import KilnError
from edgekiln.formats.onnx.integer import fixed_network
from edgekiln.model.activations import HARD_SWISH
from edgekiln.model.nodes import Conv
from edgekiln.quantize import statistics
from edgekiln.quantize.pipeline import quantize_fixed
from edgekiln.runtime.tasks.pictures import prepare, read_picture
from tests.support import needs
from tests.support.calibration import NARROW_FLOOR, head_snr
from tests.support.networks import reference_case

KV260 = Dpu.from_fingerprint(stock_fingerprint("kv260"))


def prepared(model):
    return rewrite_exactly(model, KV260, replace_mish=None)[0]


def written(result, folder):
    """The graph as a kit would hold it. It must keep the limits, and lose nothing on the way."""
    write_fixed(result.product.fixed, folder / "model.pb")
    fixed = read_fixed(folder / "model.pb", result.product.fixed.model.spec)
    assert check_limits(fixed) == []
    for conv in result.product.fixed.model.convs:
        fix = result.product.fixed.fixes[conv.name]
        for values, position in ((conv.weight, fix.weight), (conv.bias, fix.bias)):
            np.testing.assert_array_equal(values * 2.0**position, np.rint(values * 2.0**position).clip(-128, 127))
    assert np.isfinite([(each.snr_db, each.own_snr_db, each.share) for each in result.layer_errors]).all()
    return fixed


def edit_convs(model, edit):
    return model.with_nodes(edit(node) if isinstance(node, Conv) else node for node in model.nodes)


@pytest.fixture(scope="module")
def result(demo, pixels):
    return quantize_fixed(prepared(demo), pixels, DPU_LIMITS, threads=1)


def test_the_written_graph_is_close_to_the_float_model(result, demo, unseen, tmp_path):
    assert head_snr(fixed_network(written(result, tmp_path)), demo, unseen, NARROW_FLOOR) > 22


def test_threads_do_not_change_a_byte(result, demo, pixels, tmp_path):
    write_fixed(result.product.fixed, tmp_path / "one.pb")
    threaded = quantize_fixed(prepared(demo), pixels, DPU_LIMITS, threads=3)
    write_fixed(threaded.product.fixed, tmp_path / "three.pb")
    assert (tmp_path / "one.pb").read_bytes() == (tmp_path / "three.pb").read_bytes()
    assert threaded.layer_errors == result.layer_errors


def test_layer_errors_name_a_layer_that_cannot_be_quantized(demo, pixels):
    # Hard-swish cannot be rescaled, so one huge channel leaves the others no resolution.
    model = prepared(demo)
    bad = model.convs[1]
    bias = bad.bias.copy()
    bias[0] = 100
    model = edit_convs(model, lambda conv: replace(conv, bias=bias, activation=HARD_SWISH) if conv is bad else conv)
    errors = quantize_fixed(model, pixels[:8], DPU_LIMITS, threads=1).layer_errors
    assert [each.name for each in errors] == [conv.name for conv in model.convs]
    assert sum(each.share for each in errors) == pytest.approx(1)
    assert max(errors, key=lambda each: each.share).name == bad.name


def test_uneven_channels_are_equalised(demo, pixels, unseen):
    model = prepared(demo)
    first, second = model.convs[:2]
    gains = np.geomspace(0.1, 10, len(first.bias), dtype=np.float32)
    uneven = {
        first: replace(first, weight=first.weight * gains[:, None, None, None], bias=first.bias * gains),
        second: replace(second, weight=second.weight / gains[:, None, None]),
    }
    result = quantize_fixed(edit_convs(model, lambda conv: uneven.get(conv, conv)), pixels, DPU_LIMITS, threads=1)
    assert head_snr(fixed_network(result.product.fixed), demo, unseen, NARROW_FLOOR) > 22


@pytest.mark.parametrize("level", [0, 255])
def test_one_blank_picture_gives_a_legal_graph(demo, pixels, level, tmp_path):
    written(quantize_fixed(prepared(demo), [np.full_like(pixels[0], level)], DPU_LIMITS, threads=1), tmp_path)


@pytest.mark.parametrize("activation", [None, HARD_SWISH])
@pytest.mark.parametrize("gain", [0, 0.02, 8])
def test_dead_tiny_and_huge_activations_give_a_legal_graph(demo, pixels, gain, activation, tmp_path):
    def edit(conv):
        return replace(conv, weight=conv.weight * gain, bias=conv.bias * gain, activation=activation or conv.activation)

    written(quantize_fixed(edit_convs(prepared(demo), edit), pixels[:2], DPU_LIMITS, threads=1), tmp_path)


def test_a_float_model_that_overflows_is_refused_by_line(demo, pixels):
    model = edit_convs(demo, lambda conv: replace(conv, weight=conv.weight * 1e6))
    with pytest.raises(KilnError, match=r"shapes.cfg, line \d+: the float model gives values beyond"):
        quantize_fixed(model, pixels[:1], DPU_LIMITS, threads=1)


def test_no_pictures_are_refused(demo):
    with pytest.raises(KilnError, match="no calibration pictures"):
        quantize_fixed(demo, [], DPU_LIMITS, threads=1)


def test_pictures_beyond_the_memory_budget_still_set_the_ranges(demo, pixels, monkeypatch):
    monkeypatch.setattr(statistics, "_TENSOR_BYTES", 1)
    black = np.zeros_like(pixels[0])
    found = statistics.collect_statistics(demo, [black, black, pixels[0]], 1)
    assert found.fitted_pictures(demo, 1) == [0]
    first = demo.convs[0].name
    assert (found.channels[first].high >= statistics.collect_statistics(demo, pixels[:1], 1).channels[first].high).all()


@pytest.mark.slow
def test_yolo_fastest_is_closer_to_float_than_amds_quantizer_makes_it(tmp_path):
    model = reference_case("models/yolo-fastest-1.1")[0]
    paths = sorted(needs.data("coco/train2017").glob("*.jpg"))
    pictures = [prepare(read_picture(path), model.spec) for path in paths[:20] + paths[-5:]]
    ours = written(quantize_fixed(prepared(model), pictures[:20], DPU_LIMITS, threads=1), tmp_path)
    theirs = read_fixed(needs.data("vitis/quantized/yolo-fastest-1.1.pb"), model.spec)
    ours_db, theirs_db = (head_snr(fixed_network(fixed), model, pictures[20:]) for fixed in (ours, theirs))
    assert ours_db > theirs_db + 5
