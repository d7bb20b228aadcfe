import pytest

from tests.support import vitis
from tests.support.projects import shapes_project


@pytest.fixture
def make(tmp_path):
    """Makes a project of the demo's model with these targets, and AMD's tools as mocks unless `tools` is off."""

    def make(targets, *, name="project", tools=True, **options):
        project = shapes_project(tmp_path / name, targets, **options)
        project.tools = [vitis.tools_bin(tmp_path / "tools")] if tools else []
        return project

    return make
