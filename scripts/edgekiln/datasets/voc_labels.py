"""Labels in Pascal VOC's format: one XML file a picture."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from edgekiln.datasets.files import Files, is_hidden
from edgekiln.datasets.labels import Truth, check_size
from edgekiln.datasets.pairing import Pairing
from edgekiln.errors import KilnError

MAX_XML_BYTES = 4 * 1024 * 1024
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_DIFFICULT = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


class _Object(NamedTuple):
    name: str
    box: tuple[float, float, float, float]
    difficult: bool


class _Annotation(NamedTuple):
    size: tuple[int, int]  # zeros if it is not stated
    objects: list[_Object]


class VocLabels:
    """The classes are those that any file names, in alphabetical order. A difficult object counts as a crowd."""

    format = "Pascal VOC XML"

    def __init__(self, files: Files, name: str, pictures: Sequence[str] = ()) -> None:
        self._files, self.name = files, name
        self._names = {
            each[:-4]: each for each in files.names() if each.lower().endswith(".xml") and not is_hidden(each)
        }
        self._pairing = Pairing(self._names, (os.path.splitext(each)[0] for each in pictures))
        classes = set()
        for key in self._names:
            with suppress(KilnError):  # a faulty file is an error only if its picture is chosen
                classes |= {each.name for each in self._read(key).objects}
        self.categories = sorted(classes)
        self._class_ids = {category: index for index, category in enumerate(self.categories)}

    def covers(self, name: str) -> bool:
        return self._pairing.find(os.path.splitext(name)[0]) is not None

    def of(self, name: str, size: tuple[int, int]) -> list[Truth] | None:
        key = self._pairing.find(os.path.splitext(name)[0])
        if key is None:
            return None
        annotation = self._read(key)
        check_size(self._place(key), name, annotation.size, size)
        return [Truth(self._class_ids[each.name], each.box, each.difficult) for each in annotation.objects]

    def _place(self, key: str) -> str:
        return f"{self.name}/{self._names[key]}"

    def _read(self, key: str) -> _Annotation:
        place = self._place(key)
        root = _parse(self._files.read(self._names[key]), place)
        if root.tag != "annotation":
            raise KilnError(f"{place} opens with <{root.tag[:80]}>, and a Pascal VOC file opens with <annotation>.")
        width, height = (_number(root, f"size/{side}", place, default="0") for side in ("width", "height"))
        objects = [_object(each, f"{place}, object {number}") for number, each in enumerate(root.findall("object"), 1)]
        return _Annotation((int(width), int(height)), objects)


def _parse(data: bytes, place: str) -> Element:
    """A DOCTYPE is refused, since its entities could expand without bound or name other files."""

    def refuse_doctype(*_: object) -> None:
        raise KilnError(f"{place} has a <!DOCTYPE>, which Pascal VOC does not use. Remove it.")

    if len(data) > MAX_XML_BYTES:
        raise KilnError(f"{place} has {len(data):,} bytes, and the limit is {MAX_XML_BYTES:,}. Is it the right file?")
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, refuse_doctype
    try:
        parser.Parse(data.lstrip(), True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise KilnError(f"{place} cannot be read as XML ({error}). Correct it, and save it as UTF-8.") from None
    return builder.close()


def _object(element: Element, place: str) -> _Object:
    """Only its own box counts, and not those of its parts. VOC numbers pixels from 1, and a box includes both ends."""
    name, difficult = (" ".join(element.findtext(tag, "").split()) for tag in ("name", "difficult"))
    if not name:
        raise KilnError(f"{place} has no <name>. Give it its class, or remove it.")
    if difficult.lower() not in _DIFFICULT:
        raise KilnError(f"{place}: found {difficult[:80]!r} in <difficult>, and expected 0 or 1.")
    left, top, right, bottom = (_number(element, f"bndbox/{corner}", place) for corner in _CORNERS)
    if right < left or bottom < top:
        raise KilnError(f"{place}: its box goes from ({left:g}, {top:g}) back to ({right:g}, {bottom:g}). Correct it.")
    left, top = max(left - 1, 0), max(top - 1, 0)  # some tools number from 0
    return _Object(name, (left, top, max(right - left, 0), max(bottom - top, 0)), _DIFFICULT[difficult.lower()])


def _number(element: Element, path: str, place: str, default: str = "") -> float:
    text = element.findtext(path, "").strip() or default
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    found = repr(text[:80]) if text else "nothing"
    raise KilnError(f"{place}: found {found} in <{path.replace('/', '><')}>, and expected a number of pixels.")
