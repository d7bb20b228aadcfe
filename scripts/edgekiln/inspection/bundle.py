"""A kit or bundle, from its manifest."""

from pathlib import Path

from edgekiln.bundles.manifests import title
from edgekiln.bundles.opening import open_bundle
from edgekiln.inspection.description import Description
from edgekiln.records.wording import describe_fit, describe_shape
from edgekiln.runtime.tasks.channels import tensor_heads
from edgekiln.runtime.tasks.spec import Spec
from edgekiln.text import shortened

_LABELS_SHOWN = 8


def describe_bundle(path: Path) -> Description:
    with open_bundle(path) as (_, manifest):
        spec, compiled = Spec.from_json(manifest["detector"]), manifest.get("compiled")
    labels, maker = spec.labels, (manifest.get("provenance") or {}).get("edgekiln")
    waiting = "not yet: run ./compile in it" if manifest["kind"] == "kit" else None
    shown = [*labels[:_LABELS_SHOWN], *["..."] * (len(labels) > _LABELS_SHOWN)]
    tensors = tensor_heads(spec) if spec.task == "tensors" else []
    rows = {
        "Target": title(manifest),
        "Model": manifest["model_file"],
        "Compiled": f"{compiled['file']}, by {compiled['tool']} {compiled['version'] or ''}" if compiled else waiting,
        "DPU": manifest.get("dpu") and f"{manifest['dpu'].get('name')} ({manifest['dpu'].get('fingerprint')})",
        "Task": spec.task,
        "Input": f"{spec.width} x {spec.height}, {describe_fit(spec)}",
        "Classes": labels and f"{len(labels)}: {', '.join(shown)}",
        "Outputs": shortened([f"{head.name} ({head.dtype}, {describe_shape(head.shape)})" for head in tensors]),
        "Licence": manifest.get("model", {}).get("license"),
        "Rewrites": ", ".join(rewrite["name"] for rewrite in manifest.get("rewrites", [])),
        "Made by": maker and f"edgekiln {maker['version']}, commit {maker['commit'] or 'unknown'}",
        "Files": f"{len(manifest['files'])}, all intact",
    }
    description = Description({"manifest": manifest}, [row for row in rows.items() if row[1]])
    description.tables["Gate", "State", ""] = [
        (gate["name"], gate["state"], gate["summary"]) for gate in manifest.get("gates", [])
    ]
    return description
