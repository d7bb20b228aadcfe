"""Which pictures of a data set are for training and which for validation."""

from pathlib import PurePosixPath
from typing import NamedTuple

from edgekiln.project.data.classes import Classes


class Layout(NamedTuple):
    """Each split is some folders or list files. One of the two may be empty."""

    train: list[PurePosixPath]
    valid: list[PurePosixPath]
    classes: Classes | None = None
    keypoints: bool = False
