"""The labelled COCO pictures of the reference data."""

from edgekiln.datasets.coco_labels import CocoLabels
from edgekiln.datasets.dataset import choose, picture_names
from edgekiln.datasets.files import Folder
from tests.support import needs


def coco(part="val2017", count=None):
    files = Folder(needs.data(f"coco/{part}"))
    labels = CocoLabels(needs.data(f"coco/annotations/instances_{part}.json"), part)
    return choose(files, picture_names(files, part), count, labels)[0]
