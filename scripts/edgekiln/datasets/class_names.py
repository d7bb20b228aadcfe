"""Pairs the classes that a label file names with a model's."""

import logging
import re
from collections.abc import Sequence

from edgekiln.errors import KilnError
from edgekiln.text import shortened

log = logging.getLogger(__name__)

# Darknet's coco.names spells some classes as Pascal VOC does.
_SPELLINGS = {
    "motorbike": "motorcycle",
    "aeroplane": "airplane",
    "sofa": "couch",
    "tvmonitor": "tv",
    "people": "person",
}
_PLURALS = (("s", ""), ("es", ""), ("ies", "y"), ("ves", "f"), ("ves", "fe"), ("men", "man"))


def match_classes(categories: Sequence[str], labels: Sequence[str]) -> dict[int, int]:
    """Map a label file's classes to a model's: by name where that works, or else by order, with a warning."""
    in_order = {index: index for index in range(len(labels))}
    if list(categories) == list(labels):
        return in_order
    by_name = pair_by_name(categories, labels)
    if len(set(by_name.values())) == len(labels):
        return by_name
    if len(categories) == len(labels) and by_name.items() <= in_order.items():
        pairs = [f"'{categories[index]}' as '{labels[index]}'" for index in in_order if index not in by_name]
        log.warning(
            "The labels' class names are not the model's, so they are paired by order: %s. If that is wrong, give "
            "the model `names` that match the labels.",
            shortened(pairs),
        )
        return in_order
    if not by_name:
        raise KilnError(
            f"The labels have {len(categories)} classes ({', '.join(categories[:3])}, ...) and the model has "
            f"{len(labels)} ({', '.join(labels[:3])}, ...), with no name in common. Give the model its `names`."
        )
    paired = set(by_name.values())
    log.warning(
        "Only %d of the model's %d classes are in the labels, so these are not scored: %s.",
        len(paired),
        len(labels),
        shortened([f"'{label}'" for class_id, label in enumerate(labels) if class_id not in paired]),
    )
    return by_name


def pair_by_name(categories: Sequence[str], labels: Sequence[str]) -> dict[int, int]:
    """An exact name comes first, then one that differs in case or spacing, and then a plural of a free class."""
    exact, loose = ({spell(label): index for index, label in enumerate(labels)} for spell in (str, _plain))
    ids = (exact.get(name, loose.get(_plain(name))) for name in categories)
    paired = {index: class_id for index, class_id in enumerate(ids) if class_id is not None}
    taken = set(paired.values())
    free = {form: class_id for name, class_id in loose.items() if class_id not in taken for form in _singulars(name)}
    for index, name in enumerate(categories):
        if index not in paired and (forms := sorted(_singulars(_plain(name)) & free.keys())):
            paired[index] = free[forms[0]]
    return paired


def _singulars(name: str) -> set[str]:
    """The name itself, and each word that it could be the plural of."""
    stems = (name.removesuffix(plural) + ending for plural, ending in _PLURALS if name.endswith(plural))
    return {name, *(_plain(stem) for stem in stems if len(stem) > 1)}


def _plain(name: str) -> str:
    plain = re.sub(r"[\s_-]", "", name.casefold())
    return _SPELLINGS.get(plain, plain)
