"""What the steps that write a model's file say about it, and how later steps run that file."""

import logging
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import cast

from edgekiln.devices.contents import kit_of
from edgekiln.model.files import save_model
from edgekiln.model.graph import Model
from edgekiln.model.rewrite import LayerError, Rewrite, SecondTerms
from edgekiln.records.export import Export, LayerRecord, RewriteRecord, SecondTermsRecord
from edgekiln.records.files import read_json, write_json
from edgekiln.records.steps import EXPORT_FILE, REPLACED_MODEL
from edgekiln.runtime.arrays import Network
from edgekiln.runtime.bundle.checksums import file_digest
from edgekiln.runtime.tasks.spec import Spec

log = logging.getLogger(__name__)


def read_export(path: Path) -> Export:
    export: Export = read_json(path)
    return export


def write_export(folder: Path, export: Export) -> None:
    write_json(folder / EXPORT_FILE, export)


def describe_export(model: Model, rewrites: Iterable[Rewrite] = (), earlier: Export | None = None) -> Export:
    """Describe a model, going on from what an earlier step said of it."""
    before = earlier or Export(spec={}, parameters=0, operations=0, rewrites=[], layers=[])
    added = [
        RewriteRecord(
            name=each.name,
            summary=each.summary,
            nodes=list(each.nodes),
            exact=each.exact,
            added_operations=each.added_operations,
        )
        for each in rewrites
    ]
    if model.license:
        before = {**before, "license": model.license}
    return {
        **before,
        "spec": model.spec.to_json(),
        "parameters": model.parameters,
        "operations": model.operations,
        "rewrites": before["rewrites"] + added,
    }


def describe_layers(model: Model, errors: Iterable[LayerError]) -> list[LayerRecord]:
    """Return the quantizer's error for each layer, with the layer's place in the user's file."""
    return [
        LayerRecord(
            name=error.name,
            where=model.where(model.by_name[error.name]),
            snr_db=round(error.snr_db, 4),
            own_snr_db=round(error.own_snr_db, 4),
            share=round(error.share, 4),
        )
        for error in errors
    ]


def keep_replacement(
    folder: Path, model: Model, rewrite: Rewrite, terms: Iterable[SecondTerms], earlier: Export
) -> Export:
    """Announce that activations were replaced, and save the float model, which the gate scores apart from INT8."""
    log.warning("%s", rewrite.summary)
    save_model(model, folder / REPLACED_MODEL)
    earlier = {**earlier, "second_terms": [cast(SecondTermsRecord, asdict(each)) for each in terms]}
    return {**describe_export(model, [rewrite], earlier), "replaced": file_digest(folder / REPLACED_MODEL)}


def open_shipped(file: Path, export: Path, family: str) -> tuple[Network, Spec]:
    """Read back the file that ships: a copy in memory would prove nothing about it."""
    spec = Spec.from_json(read_export(export)["spec"])
    return kit_of(family).read_network(file, spec), spec
