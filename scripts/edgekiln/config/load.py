"""Checks a document against the schema, and reports all its mistakes at once."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from edgekiln.config.devices import DEVICES
from edgekiln.config.document import Document, KeyPath
from edgekiln.config.fields import ConfigSection, Context, section_of
from edgekiln.config.overlay import merge_section
from edgekiln.config.schema import KIT_SUFFIX, Config
from edgekiln.config.targets import Combination, Target
from edgekiln.errors import KilnError, did_you_mean

# Words that people reach for, which spelling alone would not connect.
_SYNONYMS = {"board": "device", "classes": "names", "dtype": "precision", "checksum": "sha256", "annotations": "labels"}
_REPLACEMENT_KEYS = {"replace_activations", "replace_mish"}  # two names of one key


def load_config(document: Document, reserved: Collection[str] = ()) -> Config:
    """`reserved` are names that no target or group may have, since the workflow's own rules do."""
    names = {key: _names(document, key) for key in Config.model_fields}
    kits = [name + KIT_SUFFIX for name in names["targets"] if _may_have_kit(document.values["targets"][name])]
    context = Context({**names, "goals": names["targets"] + kits})
    mistakes = [*document.mistakes, *_clashes(names, kits, reserved)]
    try:
        config = Config.model_validate(document.values, context=context)
        combinations = dict(_combinations(config, document, context, mistakes))
        if not mistakes:
            return config.model_copy(update={"targets": config.targets | combinations})
    except ValidationError as error:
        mistakes += _explain_all(error.errors())
    # A missing file alone stops only the targets that need it, but it is worth telling along with the rest.
    mistakes += context.missing
    lines = [
        f"  {_without_addresses(dotted(key))}{_in_brackets(document.place(key))}: {_without_addresses(text)}"
        for key, text in mistakes
    ]
    raise KilnError("\n".join([f"The config has {len(lines)} mistake{'s' * (len(lines) > 1)}:", *lines]))


def _combinations(
    config: Config, document: Document, context: Context, mistakes: list[tuple[KeyPath, str]]
) -> Iterator[tuple[str, Combination]]:
    """Yield the targets that the sweeps stand for, and add their mistakes to the list."""
    taken = {*config.targets, *config.groups, *config.sweeps}
    for sweep_name, sweep in config.sweeps.items():
        place, base = ("sweeps", sweep_name, "vary"), document.values["targets"][sweep.target]
        if sweep.vary.keys() & _REPLACEMENT_KEYS:
            base = {key: value for key, value in base.items() if key not in _REPLACEMENT_KEYS}
        for name, values in sweep.combinations(sweep_name):
            if name in taken:
                mistakes.append((place, f"it gives the name {name}, which is taken. Rename the sweep."))
            taken.add(name)
            try:
                yield name, Combination.model_validate(merge_section(Target, base, values), context=context)
            except ValidationError as error:
                located = [each | {"loc": ("targets", name, *each["loc"])} for each in error.errors()]
                found = (((*place, *key[2:]), text) for key, text in _explain_all(located))
                mistakes += [each for each in found if each not in mistakes]


def dotted(key: KeyPath) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).lstrip(".")


def _without_addresses(text: str) -> str:
    """A URL in the wrong place is not echoed, since it may hold a password or a token."""
    return re.sub(r"(?<=://)[^\s,/][^\s'\"]*", "...", text)


def _in_brackets(place: str | None) -> str:
    return f" ({place})" if place else ""


def _names(document: Document, section: str) -> list[str]:
    entries = document.values.get(section)
    return [name for name in entries if isinstance(name, str)] if isinstance(entries, dict) else []


def _may_have_kit(target: Any) -> bool:
    device = DEVICES.get(str(target.get("device"))) if isinstance(target, dict) else None
    return device is None or device.compiled


def _clashes(names: dict[str, list[str]], kits: list[str], reserved: Collection[str]) -> Iterator[tuple[KeyPath, str]]:
    taken = dict.fromkeys(reserved, "one of the workflow's rules") | dict.fromkeys(kits, "another target's kit")
    for section in ("targets", "groups", "sweeps"):
        for name in names[section]:
            if name in taken:
                yield (section, name), f"this is already the name of {taken[name]}. Choose another."
            taken[name] = f"a {section[:-1]}"


def _explain_all(errors: list[ErrorDetails]) -> Iterator[tuple[KeyPath, str]]:
    meant = {(*error["loc"][:-1], _meant(error["loc"])) for error in errors if error["type"] == "extra_forbidden"}
    for error in errors:
        # A misspelt key is one mistake, though it also leaves the right key missing.
        if error["loc"] not in meant or error["type"] not in ("missing", "value_error"):
            yield tuple(part for part in error["loc"] if part != "[key]"), _explain(error)


def _explain(error: ErrorDetails) -> str:
    kind, found, context = error["type"], error["input"], error.get("ctx", {})
    if kind == "extra_forbidden" and found is None and (cause := _misread_in_braces(str(error["loc"][-1]))):
        return f"there is no such key. {cause}"
    if kind == "extra_forbidden":
        meant = _meant(error["loc"])
        offer = f"Did you mean '{meant}'?" if meant else f"The keys here are: {', '.join(_keys_at(error['loc'][:-1]))}."
        return f"there is no such key. {offer}"
    if kind == "missing":
        return "this key is needed."
    if kind == "value_error":
        return str(context["error"])
    if kind == "string_pattern_mismatch":
        return "expected an address that starts with http://, https://, ftp:// or file:///, with no spaces."
    if kind == "literal_error":
        choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f"found {found!r}, and expected {context['expected']}.{did_you_mean(str(found), choices)}"
    expected = "keys with values" if kind in ("model_type", "dict_type") else None
    shown = "nothing" if found is None else _without_addresses(repr(found))[:80]
    return f"found {shown}, and expected {expected}." if expected else f"found {shown}. {error['msg']}."


def _misread_in_braces(key: str) -> str | None:
    """In braces, YAML takes any text between two commas for a key with no value."""
    if key[:1].isdigit():
        return "In braces a comma ends a value, so write a number as in 1000 or 0.5, and a list in [brackets]."
    if typed := re.match(r"(\w+)([:=])", key):
        return f"Write `{typed[1]}: ` with a colon and a space before its value."
    return None


def _meant(key: KeyPath) -> str | None:
    known, word = _keys_at(key[:-1]), re.split("[:=]", str(key[-1]))[0]
    if _SYNONYMS.get(word) in known:
        return _SYNONYMS[word]
    return next(iter(did_you_mean(word, known).split("'")[1:2]), None)


def _keys_at(key: KeyPath) -> list[str]:
    section: type[ConfigSection] = Config
    is_entry_name = False
    for part in key:
        inner, is_entry_name = (section, False) if is_entry_name else section_of(section, str(part))
        section = inner or section
    return list(section.model_fields)
