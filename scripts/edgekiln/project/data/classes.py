"""Checks a data set's classes against a model's."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from edgekiln.datasets.class_names import pair_by_name
from edgekiln.errors import KilnError
from edgekiln.text import shortened

_ADVICE = (
    "Give the data set that the model was trained on, or correct the model's classes with --names FILE. If both are "
    "right, add --match-names: the classes are then paired by name, and the others are not scored."
)


class Classes(NamedTuple):
    names: list[str]
    found_in: str  # for messages
    by_id: bool  # whether the labels give a class's place in `names`, and not its name


def are_numbered(names: Sequence[str]) -> bool:
    return all(re.fullmatch(rf"(class[ _]?)?{index}", name) for index, name in enumerate(names))


def can_name(classes: Classes, labels: Sequence[str]) -> bool:
    """Whether a model that has only numbered classes can take these names."""
    fits_a_file = all(re.fullmatch(r"\s*(?!# )[^\s\0][^\0]*", name) for name in classes.names)
    return _could_be_any(labels, classes.names) and not are_numbered(classes.names) and fits_a_file


def _could_be_any(labels: Sequence[str], names: Sequence[str]) -> bool:
    """Digits may be classes of their own, and then their order counts."""
    return are_numbered(labels) and len(names) == len(labels) and sorted(names) != sorted(labels)


def find_difference(classes: Classes, labels: Sequence[str]) -> str | None:
    """Say how the classes differ from the model's. Case, spacing and plurals are no difference."""
    names, pairs = classes.names, pair_by_name(classes.names, labels)
    if list(names) == list(labels) or _could_be_any(labels, names):
        return None
    if len(names) != len(labels) and (classes.by_id or are_numbered(labels)):
        return f"{classes.found_in} has {_listed(names)}, but the model has {_listed(labels)}."
    if classes.by_id and are_numbered(names):
        return None
    if not classes.by_id:
        unknown = [f"'{name}'" for index, name in enumerate(names) if index not in pairs]
        lacking = f"{classes.found_in} has classes that the model lacks: {shortened(unknown, 5)}."
        return f"{lacking} The model has {_listed(labels)}." if unknown else None
    rows = [
        f"  class {index} is '{name}' there, and '{labels[index]}' in the model"
        for index, name in enumerate(names)
        if pairs.get(index) != index and name != labels[index]
    ]
    how = "the model's classes in another order" if len(set(pairs.values())) == len(labels) else "other class names"
    more = [f"  and {len(rows) - 5} more"] * (len(rows) > 5)
    return "\n".join([f"{classes.found_in} has {how}:", *rows[:5], *more]) if rows else None


def refusal(difference: str) -> KilnError:
    return KilnError(f"{difference}\n{_ADVICE}")


def _listed(names: Sequence[str]) -> str:
    return f"{len(names)} class{'es' * (len(names) != 1)} ({shortened(list(names), 5)})"
