"""What the plan hands to Snakemake and to the manifest."""

from edgekiln.plan.project import Project
from edgekiln.plan.recipe import resolved_config


def config(**sources):
    model = {"cfg": "m.cfg", "weights": "m.weights", **sources}
    return {"models": {"m": model}, "targets": {"pc": {"model": "m", "device": "onnx"}}}


def test_a_file_address_reaches_the_manifest_as_a_name_alone():
    urls = ["file:///home/alice/best%201.weights", "https://example.org/best.weights"]
    for given, expected in ((urls[:1], {"path": "best 1.weights"}), (urls, {"urls": urls[1:]})):
        project = Project([], config(weights={"urls": given}))
        assert resolved_config(project.config, "pc", {})["models"]["m"]["weights"] == expected
