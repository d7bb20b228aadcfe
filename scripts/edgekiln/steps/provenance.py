"""How a kit was made, for its manifest. Nothing here holds a time, a user, a host or an absolute path."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from edgekiln.store.records import read_json

_BUILD_TYPE = "urn:edgekiln:build:1"
_BUILDER = "urn:edgekiln:workflow"


def describe_build(recipe: Mapping[str, Any], records: Sequence[Path]) -> dict[str, Any]:
    """`recipe` has the resolved config and edgekiln's version. Steps are in an order that they can run in."""
    steps = [read_json(path) for path in records]
    for step in steps:
        del step["warnings"]
        step["command"] = f"python -m edgekiln.steps.{step['step']}"
    return {**recipe, "steps": steps}


def collect_warnings(records: Sequence[Path]) -> list[str]:
    return [warning for record in records for warning in read_json(record)["warnings"]]


def slsa_statement(provenance: Mapping[str, Any], subjects: Mapping[str, str]) -> dict[str, Any]:
    """An in-toto statement with SLSA provenance. It is not signed, so it claims level 1."""
    used: dict[str, str] = {}
    for step in provenance["steps"]:
        if step["step"] == "read_darknet":
            used |= step["inputs"]
        used |= {
            f"{step['settings']['use']}/{name}": digest for name, digest in step["facts"].get("pictures", {}).items()
        }
    environments = {step["environment"]["name"]: step["environment"]["sha256"] for step in provenance["steps"]}
    version = {key: value for key, value in provenance["edgekiln"].items() if value}
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": _resources(subjects),
        "predicateType": "https://slsa.dev/provenance/v1",
        "predicate": {
            "buildDefinition": {
                "buildType": _BUILD_TYPE,
                "externalParameters": provenance["config"],
                "internalParameters": {"environments": environments},
                "resolvedDependencies": _resources(used),
            },
            "runDetails": {"builder": {"id": _BUILDER, "version": version}},
        },
    }


def _resources(digests: Mapping[str, str]) -> list[dict[str, Any]]:
    return [{"name": name, "digest": {"sha256": digest}} for name, digest in sorted(digests.items())]
