"""A target's report: one file, for the person who must decide whether to ship."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from edgekiln.config.devices import DEVICES
from edgekiln.formats.jpeg import embed
from edgekiln.records.export import Export
from edgekiln.records.manifest import Provenance
from edgekiln.records.speed import describe_speed
from edgekiln.records.verdict import FIGURES, ClassScores, Verdict
from edgekiln.records.wording import describe_fit, describe_shape
from edgekiln.report.layer_plot import plot_layers
from edgekiln.report.pages import render_page
from edgekiln.runtime.tasks.pictures import decode_picture
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.sources.source import source_read_by

_WEIGHT_BYTES = {"fp32": 4, "fp16": 2, "int8": 1}


@dataclass(frozen=True)
class Build:
    target: str
    device: str
    precision: str
    verdict: Verdict
    export: Export
    provenance: Provenance
    warnings: Sequence[str]
    picture: bytes | None = None  # the file that the parity gate ran on; None in the copy that a bundle holds
    gallery: object | None = None  # None there too, and without an evaluation set


def render_report(build: Build) -> str:
    export, config = build.export, build.provenance["config"]
    accuracy, spec = build.verdict["accuracy"], Spec.from_json(export["spec"])
    said_already = {rewrite["summary"] for rewrite in export["rewrites"]}
    said_already |= {line for gate in build.verdict["gates"] for line in gate["summary"].split("\n")}
    return render_page(
        "report.html",
        build=build,
        device=DEVICES[build.device],
        precision=build.precision.upper(),
        settings=config["targets"][build.target],
        gates=build.verdict["gates"],
        accuracy=accuracy,
        figure_names=FIGURES,
        classes=sorted(accuracy.get("classes", []), key=_weight) if accuracy else [],
        spec=spec,
        fit=describe_fit(spec),
        shape_of=describe_shape,
        replaced=bool(export.get("replaced")),
        warnings=[warning for warning in dict.fromkeys(build.warnings) if warning not in said_already],
        task=spec.task,
        read=next(step for step in build.provenance["steps"] if source_read_by(step["step"])),
        picture=embed(decode_picture(build.picture, "the sample picture"))
        if build.picture and not build.gallery
        else None,
        plot=plot_layers(export["layers"]) if export["layers"] else None,
        speed=(speed := build.verdict.get("speed")),
        speed_sentence=speed and describe_speed(speed),
        weight_bytes=export["parameters"] * _WEIGHT_BYTES[build.precision],
        config=json.dumps(config, indent=2, ensure_ascii=False, sort_keys=True),
    )


def _weight(row: ClassScores) -> tuple[float, int]:
    """Classes that lose the most objects come first. One box in a class with one object moves its AP by 100."""
    return (row["shipped"] - row["float"]) * row["objects"], -row["objects"]
