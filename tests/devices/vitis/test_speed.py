"""The estimate of a DPU's rate, and the gate on it."""

import numpy as np
import pytest

from benchmarks import dpu_speed
from edgekiln.devices.vitis.speed import ERRORS, estimate
from edgekiln.devices.vitis.timing import FITTED
from edgekiln.errors import KilnError
from tests.support import dpu_kits, needs, steps
from tests.support.dpu_models import B512, STOCK
from tests.support.foreign_models import conv, maps_model
from tests.support.projects import int8, shapes_project
from tests.support.staged_models import attention_model


@pytest.mark.slow
def test_the_stated_error_covers_amds_published_rates():
    needs.data("speeds")
    errors = np.abs([dpu_speed.error(case, FITTED) for case in dpu_speed.cases()])
    assert len(errors) > 20 and np.median(errors) <= ERRORS[0] and errors.max() <= ERRORS[1]


def test_channels_round_up_to_the_dpus_parallelism():
    def milliseconds(channels):
        model = maps_model(conv("wide", "stem", 4, 256), conv("out", "wide", 256, channels, size=3))
        return estimate(model, STOCK, "kv260")["layers"][-1]["milliseconds"]

    assert milliseconds(17) == pytest.approx(milliseconds(32), rel=0.3) and milliseconds(17) > 1.2 * milliseconds(16)


def test_it_says_where_it_has_little_evidence():
    large, small = (estimate(dpu_kits.demo_model(), dpu, "kv260") for dpu in (STOCK, B512))
    assert small["dpu_fps"] < large["dpu_fps"] and small["median_error"] > large["median_error"]
    assert sum(layer["milliseconds"] for layer in large["layers"]) < large["milliseconds"]
    assert "1 attention stage" in " ".join(estimate(dpu_kits.for_dpu(attention_model()), STOCK, "kv260")["caveats"])


def test_min_fps_stops_a_build_before_the_quantizer_and_is_a_gate_of_one_that_passes(tmp_path):
    targets = {"slow": int8(min_fps=1e6), "quick": int8(min_fps=30, tuning=False)}
    project = shapes_project(tmp_path / "project", targets)
    with pytest.raises(KilnError, match=r"estimated [\d.]+ fps.*under the min_fps of 1e\+06"):
        steps.computed_by(project, "slow_kit")
    assert not list(project.folder.rglob("*.pb"))
    steps.computed_by(project, "quick_kit")
    manifest = project.manifest("quick")
    assert (
        manifest["speed"]["dpu_fps"] > 30
        and {"speed": "passed"}.items() <= {g["name"]: g["state"] for g in manifest["gates"]}.items()
    )
    for page in ("kit/README.md", "report.html"):
        assert f"estimated {manifest['speed']['dpu_fps']:g} fps" in project.artifact(f"quick/{page}").read_text()
