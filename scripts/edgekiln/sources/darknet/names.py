"""The names file: one class a line."""

from pathlib import Path

from edgekiln.errors import KilnError
from edgekiln.sources.darknet.limits import MAX_TEXT_BYTES
from edgekiln.text import read_text


def read_names(path: Path, name: str, classes: int) -> tuple[str, ...]:
    """Blank lines and # comments are left out, unless the count fits only with them: a class may be called '#'."""
    lines = [" ".join(line.split()) for line in read_text(path, name=name, max_bytes=MAX_TEXT_BYTES).split("\n")]
    filled = [line for line in lines if line]
    names = [line for line in filled if not line.startswith("#")]
    if len(names) != classes and len(filled) == classes and not any(line.startswith("# ") for line in filled):
        return tuple(filled)
    if len(names) != classes:
        raise KilnError(
            f"{name} has {len(names)} {'name' if len(names) == 1 else 'names'}, but the cfg has classes={classes}. "
            "Give the file that the model was trained with: one name a line, in the order of the class ids."
        )
    return tuple(names)
