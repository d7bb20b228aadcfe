"""Reading text files as editors on any system save them."""

import codecs
import re
from pathlib import Path

from edgekiln.errors import KilnError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def decode_text(data: bytes, name: str, *, strict: bool = True) -> str:
    """Decode UTF-8, or UTF-16 with its mark, and end every line with a line feed.

    Other encodings cannot be told apart, so they are refused. Pass `strict=False` where letters outside ASCII can
    only be in comments.
    """
    encoding = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), "utf-8-sig")
    if encoding == "utf-8-sig" and b"\0" in data:
        raise KilnError(f"{name} holds zero bytes, so it is binary, or UTF-16 with no mark. Give a UTF-8 text file.")
    try:
        text = data.decode(encoding, "strict" if strict else "replace")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise KilnError(
            f"{name}, line {line}: the byte 0x{error.object[error.start]:02x} is not UTF-8. Save the file as UTF-8."
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def printable(name: str) -> str:
    """A file's name that can go in a UTF-8 file. A byte of another encoding is written as in a URL."""
    return re.sub("[\udc80-\udcff]", lambda found: f"%{ord(found[0]) & 0xFF:02X}", name)


def read_text(path: Path, *, name: str | None = None, max_bytes: int, strict: bool = True) -> str:
    name = name or str(path)
    try:
        size = path.stat().st_size
        if size > max_bytes:
            raise KilnError(f"{name} has {size:,} bytes, and the limit for it is {max_bytes:,}. Is it the right file?")
        return decode_text(path.read_bytes(), name, strict=strict)
    except OSError as error:
        raise KilnError(f"{name} cannot be read: {error.strerror}.") from None
