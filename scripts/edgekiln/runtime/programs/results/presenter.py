"""The Presenter interface: all that `detect` knows of a task."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Dict, Iterator, List, Sequence, Tuple

from ...arrays import Array
from ...tasks.spec import Spec
from ..media import MediaSource, open_drawing, plan_drawings
from ..options import Options

if TYPE_CHECKING:
    from typing import ContextManager

Save = Callable[[int, Array, Any], None]  # takes a frame's number, the frame and its results


class Presenter:
    """Unless a task says otherwise, `--output` holds the frames with the results drawn on them."""

    def __init__(self, options: Options, spec: Spec) -> None:
        self.options, self.spec = options, spec

    def decode(self, outputs: Sequence[Array], size: Tuple[int, int]) -> Any:
        """Return the results for a picture of that width and height."""
        raise NotImplementedError

    def as_text(self, results: Any) -> List[str]:
        """Return a summary, and then a line for each result."""
        raise NotImplementedError

    def as_json(self, results: Any) -> Dict[str, Any]:
        """Return the task's own keys of a line of JSON."""
        raise NotImplementedError

    def draw(self, frame: Array, results: Any) -> Array:
        raise NotImplementedError

    def plan_files(self, sources: Sequence[MediaSource], output: Path) -> List[Path]:
        """Return the file for each source."""
        return plan_drawings(sources, output)

    def open_file(self, path: Path, source: MediaSource, rate: float) -> "ContextManager[Save]":
        return self._open_drawing(path, rate)

    @contextlib.contextmanager
    def _open_drawing(self, path: Path, rate: float) -> Iterator[Save]:
        with open_drawing(path, rate) as add:
            yield lambda number, frame, results: add(self.draw(frame, results))
