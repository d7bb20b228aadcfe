"""The options of `detect`, which the bundle's program and the `edgekiln` command share."""

from pathlib import Path
from typing import NamedTuple, Optional, Sequence

from ..errors import KilnError

_TASKS_OF = {"threshold": ("detect", "classify"), "nms": ("detect",), "top": ("classify",)}
_RESULTS = {"detect": "boxes", "classify": "classes", "tensors": "its own output tensors"}


class Options(NamedTuple):
    sources: Sequence[str]
    output: Optional[Path] = None
    json: bool = False
    threshold: Optional[float] = None
    nms: Optional[float] = None
    frames: Optional[int] = None
    repeat: int = 1
    top: Optional[int] = None
    overlap: bool = False


def check_options(options: Options, task: str) -> None:
    for name, tasks in _TASKS_OF.items():
        if getattr(options, name) is not None and task not in tasks:
            raise KilnError(f"--{name} means nothing for this model, which gives {_RESULTS[task]}. Leave it out.")
    for flag, fraction in (("--threshold", options.threshold), ("--nms", options.nms)):
        if fraction is not None and not 0 <= fraction <= 1:
            raise KilnError(f"{flag} is {fraction:g}, but must be from 0 to 1.")
    for flag, count in (("--frames", options.frames), ("--repeat", options.repeat), ("--top", options.top)):
        if count is not None and count < 1:
            raise KilnError(f"{flag} is {count}, but must be 1 or more.")
