"""The config's sweeps, each of which stands for one target for every combination of some keys' values."""

import math
import re
from collections.abc import Iterator
from itertools import product
from typing import Annotated, Any

from pydantic import Field, field_validator

from edgekiln.config.fields import ConfigSection, check_choice, name_in
from edgekiln.config.targets import Target

MOST_COMBINATIONS = 64


class Sweep(ConfigSection):
    """Variants of one target. Its name becomes a Snakemake target, which builds them all and compares them."""

    target: Annotated[str, name_in("targets", "target")]
    """A name under `targets`."""
    vary: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(min_length=1)
    """For some of a target's keys, the values to try."""

    @field_validator("vary")
    @classmethod
    def _is_of_a_target(cls, vary: dict[str, list[Any]]) -> dict[str, list[Any]]:
        for key, values in vary.items():
            check_choice(key, Target.model_fields, "key")
            if len({repr(value) for value in values}) < len(values):
                raise ValueError(f"`{key}` has one value twice. Remove one.")
        if (count := math.prod(map(len, vary.values()))) > MOST_COMBINATIONS:
            raise ValueError(f"that is {count:,} combinations, and the limit is {MOST_COMBINATIONS}. Try fewer values.")
        return vary

    def combinations(self, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield each combination's name, as a target, and its values as they were written."""
        named = [list(zip(_words(values), values, strict=True)) for values in self.vary.values()]
        for choice in product(*named):
            words, values = zip(*choice, strict=True)
            yield "-".join([name, *words]), dict(zip(self.vary, values, strict=True))


def _words(values: list[Any]) -> list[str]:
    """Return a short word for each value, such as 320x320, or their numbers where that would not tell them apart."""
    words = ["x".join(map(str, value)) if isinstance(value, list) else str(value) for value in values]
    are_plain = len(set(words)) == len(words) and all(re.fullmatch(r"[A-Za-z0-9_.-]{1,20}", word) for word in words)
    return words if are_plain else [str(number + 1) for number in range(len(values))]
