"""A sweep, through the real workflow."""

import json

import pytest
import yaml

from edgekiln.errors import KilnError
from tests.support import steps
from tests.support.projects import int8


@pytest.mark.slow
def test_a_sweep_ranks_its_combinations_and_a_second_run_computes_nothing(make):
    project = make({"door": int8(tuning=False)}, tools=False)
    project.config["targets"]["door"]["min_fps"] = 600
    project.config["sweeps"] = {"choose": {"target": "door", "vary": {"size": [[96, 96], [192, 192], [512, 512]]}}}
    run = project.build("choose")
    summary = json.loads(project.artifact("choose/summary.json").read_text())
    small, middle, large = rows = summary["combinations"]
    assert [row["size"] for row in rows] == [[96, 96], [192, 192], [512, 512]]
    assert small["dpu_fps"] > middle["dpu_fps"] > 600 > large["dpu_fps"]
    assert small["accuracy"]["ap"] < middle["accuracy"]["ap"] > large["accuracy"]["ap"]
    assert [row["pareto"] for row in rows] == [True, True, False]
    assert (large["state"], large["gates"]["speed"], large["archive"]) == ("failed", "failed", None)

    assert summary["recommended"] == middle["name"] and f"Take {middle['name']}" in run.ending
    assert yaml.safe_load(middle["config"]) == {"targets": {"door": {"size": [192, 192]}}}
    assert project.artifact(f"choose/{middle['archive']}").is_file()
    page = project.artifact("choose/index.html").read_text()
    assert "<svg" in page and all(row["name"] in page for row in rows)

    assert project.build("choose").steps() == []
    project.config["targets"]["door"] |= {"size": [192, 192]}
    assert "quantize_dpu" not in project.build("door_kit").computed


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"sise": [[96, 96]]}, "Did you mean 'size'"),
        ({"replace_activations": ["leaky", "lekay"]}, r"sweeps\.choose\.vary\.replace_activations"),
        ({"min_fps": [1, 1]}, "one value twice"),
        ({"min_fps": list(range(1, 99))}, "the limit is 64"),
    ],
)
def test_a_mistake_is_found_where_it_was_written(make, vary, message):
    project = make({"door": int8()})
    project.config["sweeps"] = {"choose": {"target": "door", "vary": vary}}
    with pytest.raises(KilnError, match=message):
        steps.plan(project)
