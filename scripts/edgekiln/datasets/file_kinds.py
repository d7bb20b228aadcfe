"""Tells the files of a training run apart by their text, to say what a file in the wrong place is."""

import json
import re
from enum import Enum
from pathlib import Path

from edgekiln.runtime.tasks.picture_files import stated_size
from edgekiln.runtime.tasks.pictures import SUFFIXES

_START_BYTES = 256 * 1024


class FileKind(Enum):
    PICTURE = "one picture"
    CFG = "a Darknet cfg"
    DARKNET_DATA = "a Darknet .data file"
    DATA_YAML = "a data.yaml"
    MODEL_YAML = "the YAML description of a network"
    PICTURE_LIST = "a list of pictures"
    YOLO_LABELS = "the YOLO labels of one picture"
    VOC_LABELS = "the Pascal VOC labels of one picture"
    CVAT_XML = "an export in CVAT's own XML format"
    LABEL_STUDIO_JSON = "an export in Label Studio's own JSON format"
    CREATE_ML_JSON = "an export in CreateML's JSON format"
    LABELME_JSON = "a LabelMe file"
    JSON = "a JSON file"
    BOX_TABLE = "a table of boxes"
    LABEL_MAP = "a label map"
    WEB_PAGE = "a web page"


# The first kind whose patterns are all found. None of them fits a list of class names.
_PATTERNS = {
    FileKind.CFG: (r"^\[net(work)?\]", r"^\w+ *="),
    FileKind.DARKNET_DATA: (r"^[ \t]*(classes|names)[ \t]*=", r"^[ \t]*(train|valid|names|backup)[ \t]*="),
    FileKind.MODEL_YAML: (r"^backbone *:", r"^head *:"),
    FileKind.DATA_YAML: (r"^names *:|^train *:.*[/\\.]",),
    FileKind.WEB_PAGE: (r"\A<(!doctype html|html)",),
    FileKind.CVAT_XML: (r"\A<", r"<annotations>"),
    FileKind.VOC_LABELS: (r"\A<", r"<annotation[ >]"),
    FileKind.LABEL_STUDIO_JSON: (r"\A\[\s*\{", r'"(rectanglelabels|polygonlabels|completed_by|annotator)"'),
    FileKind.CREATE_ML_JSON: (r"\A\[\s*\{", r'"coordinates"'),
    FileKind.LABELME_JSON: (r"\A\{", r'"shapes"\s*:', r'"shape_type"'),
    FileKind.JSON: (r'\A(\[\s*)?(\{\s*".*"\s*:|\[\s*".*"\s*[,\]])',),
    FileKind.BOX_TABLE: (r"\A.*[,;]\W?xmin\W?[,;]|\A.*\.(jpe?g|png) \d+,\d+,\d+,\d+,\d+",),
    FileKind.LABEL_MAP: (r"^item *\{|\A# label:color_rgb",),
}
_YOLO_ROW = re.compile(r"\d+(\s+-?\d*\.\d+(e-?\d+)?|\s+[012]){4,}")


def kind_of_file(path: Path) -> FileKind | None:
    """Return None for any other file, such as a list of class names or one that cannot be read."""
    try:
        with path.open("rb") as file:
            return kind_of(file.read(_START_BYTES))
    except OSError:
        return None


def kind_of(data: bytes) -> FileKind | None:
    start = data[:_START_BYTES]
    if b"\0" in start and stated_size(start):
        return FileKind.PICTURE
    lines = start.decode(json.detect_encoding(start), "replace").strip().splitlines()
    text = "\n".join(lines)
    for kind, patterns in _PATTERNS.items():
        if all(re.search(pattern, text, re.MULTILINE | re.IGNORECASE) for pattern in patterns):
            return kind
    rows = [row for line in lines[:100] if (row := line.strip())]
    if rows and all(row.lower().endswith(SUFFIXES) for row in rows):
        return FileKind.PICTURE_LIST
    return FileKind.YOLO_LABELS if rows and all(map(_YOLO_ROW.fullmatch, rows)) else None
