"""The writer and the reader of quantize_eval_model.pb, against the files of AMD's quantizer."""

from dataclasses import replace

import numpy as np
import pytest

from edgekiln.devices.vitis.fix_reader import read_fixed
from edgekiln.devices.vitis.fix_writer import output_names, write_fixed
from edgekiln.devices.vitis.prepare import prepare
from edgekiln.errors import KilnError
from edgekiln.formats.graphdef.protos import constant_value, read_graphdef, to_bytes
from edgekiln.formats.graphdef.writer import to_graphdef
from edgekiln.formats.onnx.fixed import reference_network
from edgekiln.formats.onnx.integer import fixed_network
from edgekiln.model.activations import HARD_SIGMOID, HARD_SWISH, MISH, SWISH, Activation
from edgekiln.model.fixed import Fix, FixedModel
from edgekiln.model.graph import INPUT
from edgekiln.model.nodes import Conv
from tests.support import needs
from tests.support.dpu_models import HEAD, STOCK, cfg, conv, section
from tests.support.networks import LAYER_CASES, model_from_text, reference_case

AMD = ["hard-swish", "v4slim", "yolo-fastest-1.1"]
UNFIT = ("act-default-logistic", "reorg")


def amd_file(name, suffix=".pb"):
    return needs.data(f"vitis/quantized/{name}{suffix}")


def on_grids(model):
    """The model in fixed point, with positions that differ from node to node."""
    nodes, fixes = [], {INPUT: Fix(7)}
    for index, node in enumerate(model.nodes):
        fixes[node.name] = Fix(3 + index % 2)
        if isinstance(node, Conv):
            weight, bias = (
                np.clip(np.round(x * step), -128, 127) / step for x, step in ((node.weight, 64), (node.bias, 32))
            )
            node = replace(node, weight=weight, bias=bias)
            fixes[node.name] = replace(fixes[node.name], weight=6, bias=5)
        if node.activation in (MISH, SWISH):
            node = replace(node, activation=HARD_SWISH)
            fixes[node.name] = replace(fixes[node.name], before_activation=2, gate=7)
        elif node.activation == HARD_SIGMOID:
            fixes[node.name] = replace(fixes[node.name], output=7, before_activation=5, gate=7)
        elif node.activation.kind == "leaky":
            node = replace(node, activation=Activation("leaky", 26 / 256))
        nodes.append(node)
    return FixedModel(model.with_nodes(nodes), fixes)


@pytest.mark.parametrize("name", AMD)
def test_the_simulator_reproduces_amds_outputs_exactly(name):
    fixed = read_fixed(amd_file(name))
    with np.load(amd_file(name, ".npz")) as stored:
        keys = [name.replace("/", "__") for name in output_names(fixed)]
        assert {"input", *keys} == set(stored.files)
        heads = reference_network(fixed, truncate=False)(stored["input"])
        for key, output, head in zip(keys, fixed.model.outputs, heads, strict=True):
            np.testing.assert_array_equal(head.transpose(1, 2, 0) * 2.0 ** fixed.fixes[output].output, stored[key])


def assert_same_op(ours, theirs, graphs, paired):
    """Walk both graphs from an output. All but names and the float weights' rounding must be equal."""
    pending = [(ours, theirs, None)]
    while pending:
        ours, theirs, position = pending.pop()
        if ours in paired:
            assert paired[ours] == theirs
            continue
        paired[ours] = theirs
        mine, amds = graphs[0][ours], graphs[1][theirs]
        # AMD's files add a bias with Add where it came from batch-norm, and sum with either Add or AddV2.
        assert mine.op == amds.op or (mine.op in ("BiasAdd", "AddV2") and amds.op == "Add")
        ignored = {"_output_shapes", "output_dir", "use_cudnn_on_gpu", "explicit_paddings", "value"}
        assert set(amds.attr) - ignored <= set(mine.attr)
        assert all(mine.attr[key] == amds.attr[key] for key in set(amds.attr) - ignored), ours
        if mine.op == "FixNeuron":
            assert ours == mine.input[0] + theirs[theirs.rindex("/") :]
        if mine.op == "Const":
            expected, step = constant_value(amds), 0 if position is None else 2.0**-position
            assert constant_value(mine).shape == expected.shape
            expected = np.clip(expected, -128 * step, 127 * step) if step else expected
            np.testing.assert_allclose(constant_value(mine), expected, rtol=0, atol=step / 2)
        position = mine.attr["quantize_pos"].i if mine.op == "FixNeuron" else None
        pending += [(*pair, position) for pair in zip(mine.input, amds.input, strict=True)]


@pytest.mark.parametrize("name", AMD)
def test_a_written_file_is_amds_node_for_node(name, tmp_path):
    fixed = read_fixed(amd_file(name))
    write_fixed(fixed, tmp_path / "ours.pb")
    graphs = [{op.name: op for op in read_graphdef(path).node} for path in (tmp_path / "ours.pb", amd_file(name))]
    paired = {}
    for output in output_names(fixed):
        assert_same_op(output, output, graphs, paired)
    assert set(paired) == set(graphs[0]) and sorted(paired.values()) == sorted(graphs[1])


@pytest.mark.parametrize("case", [case for case in LAYER_CASES if not case.endswith(UNFIT)])
def test_every_prepared_model_is_read_back_as_written(case, tmp_path):
    model, pixels, _ = reference_case(case)
    fixed = on_grids(prepare(model, STOCK, replace_mish="hard_swish")[0])
    write_fixed(fixed, tmp_path / "a.pb")
    back = read_fixed(tmp_path / "a.pb", fixed.model.spec)
    assert (back.fixes, back.model.spec, back.model.shapes) == (fixed.fixes, fixed.model.spec, fixed.model.shapes)
    for found, expected in zip(fixed_network(back)(pixels), fixed_network(fixed)(pixels), strict=True):
        np.testing.assert_array_equal(found, expected)
    write_fixed(back, tmp_path / "b.pb")
    assert (tmp_path / "a.pb").read_bytes() == (tmp_path / "b.pb").read_bytes()


@pytest.mark.parametrize("step", [1, -1])
def test_foreign_heads_are_matched_by_shape(step):
    spec = reference_case("models/yolo-fastest-1.1")[0].spec
    fixed = read_fixed(amd_file("yolo-fastest-1.1"), spec._replace(heads=spec.heads[::step]))
    assert fixed.model.outputs == ["l120/BiasAdd", "l129/BiasAdd"][::step]
    assert [head.anchors for head in fixed.model.spec.heads] == [head.anchors for head in spec.heads[::step]]


def test_heads_of_one_shape_are_matched_by_name_or_refused(tmp_path):
    fixed = on_grids(model_from_text(cfg(conv(), HEAD, section("route", layers=0)), tmp_path))
    write_fixed(fixed, tmp_path / "a.pb")
    spec = fixed.model.spec._replace(heads=fixed.model.spec.heads[::-1])
    assert read_fixed(tmp_path / "a.pb", spec).model.outputs == fixed.model.outputs[::-1]
    renamed = spec._replace(heads=tuple(head._replace(output=f"{head.output}x") for head in spec.heads))
    with pytest.raises(KilnError, match="do not tell them apart"):
        read_fixed(tmp_path / "a.pb", renamed)


def test_another_models_file_is_refused():
    spec = reference_case("models/yolo-fastest-1.1")[0].spec
    with pytest.raises(KilnError, match="input is 128x128x3, but the model's is 320x320x3"):
        read_fixed(amd_file("v4slim"), spec)
    with pytest.raises(KilnError, match="heads have 18, 18 channels"):
        read_fixed(amd_file("yolo-fastest-1.1"), spec._replace(labels=("one",)))


def test_files_that_are_not_quantized_graphs(tmp_path):
    path, float_graph = tmp_path / "a.pb", to_bytes(to_graphdef(model_from_text(cfg(conv()), tmp_path)))
    with pytest.raises(KilnError, match="cannot be read"):
        read_fixed(path)
    for content, message in (
        (float_graph, "not quantized"),
        (float_graph[:-9], "cut short"),
        (b"", "not a TensorFlow"),
    ):
        path.write_bytes(content)
        with pytest.raises(KilnError, match=message):
            read_fixed(path)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("l2/add", lambda op: setattr(op, "op", "Sub"), r"l2/add \(Sub\)"),
        ("l3/w/wquant", lambda op: setattr(op.attr["bit_width"], "i", 16), "16 bits"),
        ("l3/conv", lambda op: setattr(op.attr["data_format"], "s", b"NCHW"), "must be NHWC"),
        ("l0/Sigmoid/offset", lambda op: setattr(op.attr["value"].tensor, "tensor_content", bytes(4)), "l0/mul"),
        ("l3/w", lambda op: setattr(op, "name", "lost"), "damaged"),
        ("l0/conv", lambda op: op.input.append("l3/conv"), "damaged"),
    ],
)
def test_a_graph_that_means_something_else_is_refused(tmp_path, name, change, message):
    graph = read_graphdef(amd_file("hard-swish"))
    change(next(op for op in graph.node if op.name == name))
    (tmp_path / "a.pb").write_bytes(to_bytes(graph))
    with pytest.raises(KilnError, match=message):
        read_fixed(tmp_path / "a.pb")
