"""Which pictures of a data set are for training and which for validation."""

from pathlib import PurePosixPath
from typing import NamedTuple


class Layout(NamedTuple):
    """Each split is some folders or list files. One of the two may be empty."""

    train: list[PurePosixPath]
    valid: list[PurePosixPath]
    names: list[str] | None = None  # the classes, by their ids in the labels
    keypoints: bool = False
    described_in: str = ""  # the data.yaml, for messages
