"""The true boxes of pictures, whichever format they are kept in."""

from typing import NamedTuple, Protocol

from edgekiln.errors import KilnError


class Truth(NamedTuple):
    class_id: int
    box: tuple[float, float, float, float]  # left, top, width, height, in pixels
    crowd: bool = False


class Labels(Protocol):
    categories: list[str]  # what the class ids mean; empty where they are the model's own
    name: str  # for messages
    format: str  # likewise

    def covers(self, name: str) -> bool:
        """Whether the labels say what is in this picture, even if that is nothing."""

    def of(self, name: str, size: tuple[int, int]) -> list[Truth] | None:
        """The objects in a picture of this width and height, or None if the labels do not know the picture."""


def check_size(place: str, picture: str, stated: tuple[int, int], size: tuple[int, int]) -> None:
    """Refuse boxes in pixels that were drawn on a picture of another size. A stated size of zero says nothing."""
    if all(stated) and stated != size:
        cause = "EXIF rotation" if stated == size[::-1] else "a resize"
        raise KilnError(
            f"{place} says that {picture} is {stated[0]}x{stated[1]}, but it is {size[0]}x{size[1]}. "
            f"The boxes were probably drawn before {cause}. Export the pictures and the labels together."
        )
