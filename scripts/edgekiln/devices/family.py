"""The half of the device family interface that planning uses. It loads no numerical library.

A family is a package here, named in config/devices.py. Its plan.py offers PLANNER, its kit.py offers KIT (see
`devices.contents`), and if it takes ONNX its lint.py offers LINTER. Each is imported only when it is needed, since
one environment does not have another's libraries.
"""

import importlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from edgekiln.config.devices import FAMILIES
from edgekiln.devices.operators import plan_operator_check
from edgekiln.errors import KilnError
from edgekiln.records.jobs import Input, Made
from edgekiln.records.spec import StepSpec, Tool
from edgekiln.records.steps import CompileKit
from edgekiln.toolchains.vendor import identify_compiler

if TYPE_CHECKING:
    from edgekiln.config.targets import Target


@dataclass(frozen=True)
class ExportInputs:
    model: Made
    calibration: Made | None  # the pictures, for an int8 target
    toolchain: dict[str, Any] | None


class Planner:
    """A family overrides `plan_export`. One with a vendor's compiler overrides `plan_compile` too."""

    def hardware(self, target: "Target") -> dict[str, int]:
        """Return the keys that say which hardware a target means, resolved. Raise KilnError if it cannot be told."""
        return {}

    def plan_early_check(self, target: "Target", model: Made) -> Made | None:
        """Return a file that the slow steps wait for, so that a model which cannot pass is refused at once."""
        return plan_operator_check(target, model)

    def plan_export(self, target: "Target", inputs: ExportInputs) -> Made:
        """Return the file that ships. The job that makes it also writes export.json."""
        raise NotImplementedError

    def plan_compile(self, target: "Target", toolchain: dict[str, Any] | None) -> tuple[Tool, str]:
        """Return how the kit's `compile` reaches its tool, and the environment in which it is started."""
        raise NotImplementedError

    def identify_tool(self, step: StepSpec[Input], scratch: Path) -> str | None:
        """Return what a finished step would now find its vendor's tool to be, or None if that cannot have changed."""
        if not isinstance(step, CompileKit) or (step.tool["own_python"] and not step.tool["search"]):
            return None  # the tool is in a pinned environment
        return identify_compiler(step.tool, Path(step.kit.path).parent, scratch)

    def default_toolchain(self, target: "Target") -> str | None:
        """Return the name of the config's toolchain that serves a target that names none."""
        return target.family

    def missing_tool(self, name: str, target: "Target", path: str | None) -> str | None:
        """Return why a target cannot be compiled here, if it has no toolchain and its tool has no `search`."""
        return None

    def without_tools(self, target: "Target") -> str:
        """Return what must change for the target's kit to need no vendor's tool, as the start of a sentence."""
        return ""

    def survey_tools(self, path: str | None) -> Iterable[tuple[str, bool, str]]:
        """Return each of the vendor's tools for `edgekiln doctor`: its name, whether it is here, and where."""
        return ()


def family_module(family: str, module: str) -> ModuleType:
    if family not in FAMILIES:
        raise KilnError(f"There is no device family '{family}'. The families are: {', '.join(FAMILIES)}.")
    return importlib.import_module(f"edgekiln.devices.{family}.{module}")


def planner_of(family: str) -> Planner:
    planner: Planner = family_module(family, "plan").PLANNER
    return planner
