import pytest

from tests.support.projects import int8


@pytest.mark.slow
def test_a_compiler_that_was_upgraded_in_place_runs_again(make):
    project = make({"door": int8(tuning=False, evaluation=False)})
    assert "compile_kit" in project.build("door").computed
    tool = project.tools[0] / "vai_c_tensorflow"
    tool.write_text(tool.read_text() + "# a later release\n")
    again = project.build("door").computed
    assert "compile_kit" in again and "quantize_dpu" not in again
    assert project.build("door").steps() == []
