"""The names file: one class a line."""

from pathlib import Path

from edgekiln.datasets.file_kinds import FileKind, kind_of_file
from edgekiln.errors import KilnError
from edgekiln.text import read_text

_MAX_BYTES = 2 * 1024 * 1024
_ADVICE = {
    FileKind.DARKNET_DATA: "Give the file that its `names =` line points to.",
    FileKind.DATA_YAML: "Save its `names` in a file, one a line, as `edgekiln add --names` does.",
}


def read_names(path: Path, name: str, classes: int, expected: str) -> tuple[str, ...]:
    """Read a name for each class. `expected` says where their number comes from, for the error.

    Blank lines and # comments are left out, unless the count fits only with them: a class may be called '#'.
    """
    if kind := kind_of_file(path):
        advice = _ADVICE.get(kind, "Give a file with one name a line, in the order of the class ids.")
        raise KilnError(f"{name} is {kind.value}, and not a list of class names. {advice}")
    lines = [" ".join(line.split()) for line in read_text(path, name=name, max_bytes=_MAX_BYTES).split("\n")]
    filled = [line for line in lines if line]
    names = [line for line in filled if not line.startswith("#")]
    if len(names) != classes and len(filled) == classes and not any(line.startswith("# ") for line in filled):
        return tuple(filled)
    if len(names) != classes:
        raise KilnError(
            f"{name} has {len(names)} {'name' if len(names) == 1 else 'names'}, but {expected}. "
            "Give the file that the model was trained with: one name a line, in the order of the class ids."
        )
    return tuple(names)
