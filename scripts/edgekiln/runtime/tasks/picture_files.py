"""What a picture file's bytes say before it is decoded: its size, and whether only its end marker is missing."""

import re
import struct
import zlib
from typing import Callable, Optional, Tuple

Size = Tuple[int, int]

JPEG_START, JPEG_END = b"\xff\xd8\xff", b"\xff\xd9"
PNG_START = b"\x89PNG\r\n\x1a\n"
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_JPEG_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_TIFF_NUMBERS = {3: "H", 4: "I", 16: "Q"}


def stated_size(data: bytes) -> Optional[Size]:
    """Return the width and height in the file's header, or None if it has no header that we know."""
    for start, read in _READERS:
        if re.match(start, data, re.DOTALL):
            try:
                return read(data)
            except (struct.error, KeyError, IndexError, ValueError, OverflowError):
                return None
    return None


def with_png_end(data: bytes) -> bytes:
    """Return a PNG's whole chunks and the closing one. The last may have lost its checksum."""
    start = end = len(PNG_START)
    while data[end + 4 : end + 8] != b"IEND":
        following = end + 12 + int.from_bytes(data[end : end + 4], "big")
        if following - 4 > len(data):
            break
        start, end = end, following
    return data[: end - 4] + struct.pack(">I", zlib.crc32(data[start + 4 : end - 4])) + _PNG_END


def _pair(layout: str, data: bytes, offset: int) -> Size:
    first, second = struct.unpack_from(layout, data, offset)
    return abs(first), abs(second)  # a BMP that is stored from the top has a negative height


def _jpeg(data: bytes) -> Optional[Size]:
    """Segments are skipped whole, since one may hold a thumbnail."""
    marker = _JPEG_MARKER.search(data)
    while marker and data[marker.end() - 1] not in _JPEG_FRAMES:
        marker = _JPEG_MARKER.search(data, marker.end() + struct.unpack_from(">H", data, marker.end())[0])
    return _pair(">HH", data, marker.end() + 3)[::-1] if marker else None


def _tiff(data: bytes) -> Size:
    order, is_big = "<" if data.startswith(b"II") else ">", b"+" in data[2:4]
    word, count = (order + "Q", order + "Q") if is_big else (order + "I", order + "H")
    width = struct.calcsize(word)
    (directory,) = struct.unpack_from(word, data, width)
    first, step, sides = directory + struct.calcsize(count), 4 + 2 * width, {}
    for entry in range(first, first + step * struct.unpack_from(count, data, directory)[0], step):
        tag, kind = struct.unpack_from(order + "HH", data, entry)
        if tag in (256, 257):
            (sides[tag],) = struct.unpack_from(order + _TIFF_NUMBERS[kind], data, entry + 4 + width)
    return sides[256], sides[257]


def _webp(data: bytes) -> Size:
    if data[12:16] == b"VP8X":
        return int.from_bytes(data[24:27], "little") + 1, int.from_bytes(data[27:30], "little") + 1
    if data[12:16] == b"VP8L":
        bits = int.from_bytes(data[21:25], "little")
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    width, height = _pair("<HH", data, 26)
    return width & 0x3FFF, height & 0x3FFF


def _netpbm(data: bytes) -> Size:
    words = re.sub(rb"#.*", b"", data[:4096]).split()
    return int(words[1]), int(words[2])


_READERS: Tuple[Tuple[bytes, Callable[[bytes], Optional[Size]]], ...] = (
    (PNG_START, lambda data: _pair(">II", data, 16)),
    (JPEG_START, _jpeg),
    (rb"II[*+]\0|MM\0[*+]", _tiff),
    (rb"RIFF....WEBP", _webp),
    (rb"BM.{13}\0\0\0", lambda data: _pair("<HH" if data[14] == 12 else "<ii", data, 18)),
    (rb"GIF8[79]a", lambda data: _pair("<HH", data, 6)),
    (rb"P[1-6]\s", _netpbm),
    (rb"....jP  ", lambda data: _pair(">II", data, data.index(b"ihdr") + 4)[::-1]),
    (rb"....ftypavi[fs]", lambda data: _pair(">II", data, data.index(b"ispe") + 8)),
)
