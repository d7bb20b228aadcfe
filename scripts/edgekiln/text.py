"""Reading text files as editors on any system save them."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from edgekiln.errors import KilnError

# Control characters, those that reverse the text around them, and the surrogates of an undecodable file name.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def decode_text(data: bytes, name: str, *, strict: bool = True) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, and end every line with a line feed.

    Other encodings cannot be told apart, so they are refused. Pass `strict=False` where letters outside ASCII can
    only be in comments.
    """
    encoding = json.detect_encoding(data)
    text = data.decode(encoding, "replace")
    if "\0" in text:
        raise KilnError(f"{name} holds NUL bytes, so it is binary. Give a UTF-8 text file.")
    try:
        data.decode(encoding, "strict" if strict else "ignore")
    except UnicodeDecodeError as error:
        line, expected = error.object[: error.start].count(b"\n") + 1, encoding.upper().removesuffix("-SIG")
        place = f"{name}, line {line}: the byte 0x{error.object[error.start]:02x}"
        raise KilnError(f"{place} is not {expected}. Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def portable_name(name: str) -> str:
    """Return a file's name in a form that a UTF-8 file can hold. A byte of another encoding is written as in a URL."""
    return re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", name)


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey or a page would hide."""

    def spell_out(match: re.Match[str]) -> str:
        code = ord(match[0])
        return f"\\x{code & 0xFF:02x}" if 0xDC80 <= code <= 0xDCFF or code < 0x100 else f"\\u{code:04x}"

    return _UNPRINTABLE.sub(spell_out, text)


def shortened(items: Sequence[str], most: int = 8) -> str:
    """Join the first few items, and count the rest."""
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if items[most:] else "")


def read_text(path: Path, *, name: str | None = None, max_bytes: int, strict: bool = True) -> str:
    name = name or str(path)
    try:
        size = path.stat().st_size
        if size > max_bytes:
            raise KilnError(f"{name} has {size:,} bytes, and the limit for it is {max_bytes:,}. Is it the right file?")
        return decode_text(path.read_bytes(), name, strict=strict)
    except OSError as error:
        raise KilnError(f"{name} cannot be read: {error.strerror}.") from None
