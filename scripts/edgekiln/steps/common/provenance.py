"""How a kit was made, for its manifest. Nothing here holds a time, a user, a host or an absolute path."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from edgekiln.records.files import read_json
from edgekiln.records.manifest import Provenance, StepRecord
from edgekiln.records.steps import Judged
from edgekiln.report.target import Build
from edgekiln.sources.source import source_read_by

_BUILD_TYPE = "urn:edgekiln:build:1"
_BUILDER = "urn:edgekiln:workflow"


def describe_build(job: Judged[Path]) -> Build:
    """Gather what the steps before have recorded of a target."""
    steps: list[StepRecord] = [read_json(path) for path in job.records]
    warnings = [warning for step in steps for warning in step.pop("warnings")]
    provenance = Provenance(**job.recipe, steps=steps)
    return Build(
        job.target, job.device, job.precision, read_json(job.verdict), read_json(job.export), provenance, warnings
    )


def slsa_statement(provenance: Provenance, subjects: Mapping[str, str]) -> dict[str, Any]:
    """An in-toto statement with SLSA provenance. It is not signed, so it claims level 1."""
    used: dict[str, str] = {}
    for step in provenance["steps"]:
        if source_read_by(step["step"]):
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
