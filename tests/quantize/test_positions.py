from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from edgekiln.devices.vitis.check_limits import check_limits
from edgekiln.devices.vitis.number_format import DPU_LIMITS
from edgekiln.model.activations import HARD_SWISH
from edgekiln.model.fixed import FixedModel
from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Add, Concat, Conv, MaxPool
from edgekiln.quantize.positions import ALIGNED, legal_fixes
from edgekiln.quantize.ties import shared_grids
from edgekiln.runtime.tasks.detection.anchor import AnchorHead
from edgekiln.runtime.tasks.spec import Spec

KERNEL = {"weight": np.ones((1, 1, 1, 1), np.float32), "bias": np.ones(1, np.float32)}
MODEL = Model(
    (
        Conv(name="a", inputs=(INPUT,), activation=HARD_SWISH, **KERNEL),
        Conv(name="b", inputs=("a",), **KERNEL),
        Add(name="c", inputs=("a", "b")),
        MaxPool(name="d", inputs=("b",), size=1),
        Add(name="e", inputs=("c", INPUT)),
        Add(name="f", inputs=("e", "d")),
        Concat(name="g", inputs=("f", "d")),
    ),
    Spec(4, 4, 1, (), (AnchorHead("g", ()),)),
)


@settings(deadline=None, derandomize=True, database=None)
@given(st.lists(st.integers(-20, 40), min_size=9, max_size=9))
def test_any_wish_becomes_positions_that_the_checker_accepts(wishes):
    grids = shared_grids(MODEL, *ALIGNED)
    wanted = dict(zip(grids, wishes, strict=False)) | {INPUT: 7}
    fixes = legal_fixes(MODEL, grids, wanted, {"a": wishes[-1]}, DPU_LIMITS)
    assert all(fixes[name].output <= max(wanted[grid], 0) for name, grid in grids.items())
    for conv in MODEL.convs:
        fix = fixes[conv.name]
        written = fix.output if fix.before_activation is None else fix.before_activation
        fixes[conv.name] = replace(fix, weight=written - fixes[conv.inputs[0]].output, bias=written)
    assert check_limits(FixedModel(MODEL, fixes)) == []
