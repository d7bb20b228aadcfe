"""The table of tasks. A model's decoders name its task."""

import importlib
from types import ModuleType

from edgekiln.errors import KilnError
from edgekiln.runtime.tasks.spec import Spec

TASKS = {"detect": "detection", "classify": "classification", "tensors": "tensors"}  # each one's package


def task_module(spec: Spec, module: str) -> ModuleType:
    """Import one module of a model's task. The quantizer loads the objective alone, so a gate's change reruns none."""
    if spec.task not in TASKS:
        raise KilnError(f"There is no task '{spec.task}'. The tasks are: {', '.join(TASKS)}.")
    return importlib.import_module(f"edgekiln.tasks.{TASKS[spec.task]}.{module}")
