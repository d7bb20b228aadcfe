"""The labelled COCO pictures of the reference data."""

from edgekiln.evaluate.datasets import choose, picture_names
from edgekiln.evaluate.files import Folder
from edgekiln.evaluate.labels import CocoLabels
from tests.support import needs


def coco(part="val2017", count=None):
    files = Folder(needs.data(f"coco/{part}"))
    labels = CocoLabels(needs.data(f"coco/annotations/instances_{part}.json"), part)
    return choose(files, picture_names(files, part), count, labels)[0]
