"""What differs between two manifests, in the terms in which a person would ask."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from edgekiln.bundles.manifests import RawManifest, RawRecord, stages
from edgekiln.records.verdict import gate_states
from edgekiln.sources.source import all_sources, source_read_by

_SHOWN_DIGITS = 12
_HAVE_A_SECTION = {"provenance", "compiled", "rewrites", "gates", "judged_by", "accuracy", "files"}
_LABELLED_FIGURES = {
    "detect": {"AP50": "shipped.ap50", "AP50:95": "shipped.ap", "AP50 lost": "loss"},
    "classify": {"top-1": "shipped.top1", "top-5": "shipped.top5", "top-1 lost": "loss"},
}
_FIGURES = {"agreement": "agreement", "pictures": "pictures"}


class Change(NamedTuple):
    name: str
    before: Any  # None where there is no such thing
    after: Any

    def __str__(self) -> str:
        if self.before == self.after:
            return f"{self.name}: {_shown(self.before)} in both"
        return f"{self.name}: {_shown(self.before)} -> {_shown(self.after)}"


def _shown(value: Any) -> str:
    if not isinstance(value, str):
        return "(none)" if value is None else json.dumps(value, ensure_ascii=False)
    is_digest = len(value) in (40, 64) and not value.strip("0123456789abcdef")
    return value[:_SHOWN_DIGITS] if is_digest else value


def changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[Change]:
    """The values that differ, at any depth, by their dotted names."""
    old, new = dict(_leaves(before)), dict(_leaves(after))
    return [Change(name, old.get(name), new.get(name)) for name in old | new if old.get(name) != new.get(name)]


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
        value = dict(enumerate(value))
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from _leaves(each, f"{name}.{key}" if name else str(key))
    else:
        yield name, value


def compare_manifests(before: RawManifest, after: RawManifest) -> dict[str, list[Change]]:
    """The sections that have changes. There are none only if the manifests are equal."""
    old, new = _sections(before), _sections(after)
    found = {section: differing for section in old if (differing := changes(old[section], new[section]))}
    return found or ({"other": rest} if (rest := changes(before, after)) else {})


def overall(before: RawManifest, after: RawManifest) -> list[Change]:
    """The headline figures and the gates' states of both, whether or not they differ."""
    old, new = _overall(before), _overall(after)
    return [Change(name, old.get(name), new.get(name)) for name in old | new]


def _overall(manifest: RawManifest) -> dict[str, Any]:
    accuracy = dict(_leaves(manifest.get("accuracy") or {}))
    labelled = _LABELLED_FIGURES.get(str(accuracy.get("task", "detect")), {})
    keys = labelled | _FIGURES if accuracy.get("labelled") else _FIGURES
    figures = {name: accuracy[key] for name, key in keys.items() if accuracy.get(key) is not None}
    return figures | {f"{name} gate": state for name, state in gate_states(manifest.get("gates", [])).items()}


def _sections(manifest: RawManifest) -> dict[str, Any]:
    steps = stages(manifest)
    accuracy = dict(manifest.get("accuracy") or {})
    for key, name in (("outputs", "name"), ("classes", "label")):
        if isinstance(accuracy.get(key), list):
            accuracy[key] = _by(name, accuracy.pop(key))  # last, since there may be hundreds
    return {
        "inputs": _inputs(steps),
        "settings": _settings(manifest),
        "tools": _tools(manifest, steps),
        "model": {key: value for key, value in manifest.items() if key not in _HAVE_A_SECTION},
        "rewrites": _by("name", manifest.get("rewrites", [])),
        "gates": _by("name", manifest.get("gates", [])) | {"judged_by": manifest.get("judged_by")},
        "accuracy": accuracy,
        "files": manifest["files"],
    }


def _by(key: str, rows: list[Any]) -> dict[str, Any]:
    named = (row for row in rows if isinstance(row, dict))
    return {str(row.get(key)): {name: value for name, value in row.items() if name != key} for row in named}


def _inputs(steps: Mapping[str, RawRecord]) -> dict[str, Any]:
    inputs = {key: value for name in steps if source_read_by(name) for key, value in steps[name]["inputs"].items()}
    each_picture: dict[str, str] = {}  # last, since there may be hundreds
    for record in steps.values():
        if "pictures" in record["facts"]:
            use, pictures = record["settings"].get("use"), record["facts"]["pictures"]
            # The whole set's digest also covers its labels, which have none of their own when they are a folder.
            inputs |= {f"{use} set": record["outputs"].get("pictures.zip"), f"{use} pictures": len(pictures)}
            each_picture |= {f"{use}/{name}": digest for name, digest in pictures.items()}
    return inputs | each_picture


def _settings(manifest: RawManifest) -> dict[str, Any]:
    """Without the names of the target and its model as keys, so that two targets can be compared."""
    if not manifest.get("provenance"):
        return {}
    config = manifest["provenance"]["config"]
    (target,), (model,) = config["targets"].values(), config["models"].values()
    files = [key for source in all_sources() for key in source.files]
    sources = {key: model.get(key) for key in files} | {"datasets": config["datasets"]}
    return dict(target) | {key: value for key, value in model.items() if key not in files} | {"sources": sources}


def _tools(manifest: RawManifest, steps: Mapping[str, RawRecord]) -> dict[str, Any]:
    environments: dict[str, Any] = {}
    for record in steps.values():
        environment = record["environment"]
        environments.setdefault(environment["name"], {"sha256": environment["sha256"]}).update(record["libraries"])
    return {
        "edgekiln": (manifest.get("provenance") or {}).get("edgekiln"),
        "compiler": manifest.get("compiled"),
        "vendor_tool": {name: record.get("vendor_tool") for name, record in steps.items()},
        "environment": environments,
        "code": {record["step"]: record["code"] for record in steps.values()},
    }
