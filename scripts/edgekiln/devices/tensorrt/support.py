"""Whether a device's TensorRT can build the ONNX that a model carries. Every release can build the other nodes."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import onnx

from edgekiln.config.devices import DEVICES
from edgekiln.devices.lint.findings import Finding, fault, summarize
from edgekiln.devices.lint.graph import STANDARD_DOMAINS, Graph, Op
from edgekiln.devices.tensorrt.lint import check_tensorrt
from edgekiln.errors import KilnError
from edgekiln.formats.onnx.carried import OPSET, carried_graphs
from edgekiln.model.graph import Model
from edgekiln.runtime.tasks.tensors import TensorHead

_DATA_DEPENDENT = ("NonZero", "NonMaxSuppression", "Compress", "Unique")  # their values decide their output's shape
log = logging.getLogger(__name__)


def check_support(model: Model, device: str, precision: str, outputs: str) -> None:
    """Refuse what every release for the device rejects, and warn of what only some reject."""
    graphs = [Graph(proto) for _, proto in carried_graphs(model)]
    findings = _findings(model, graphs, device)
    if faults := [finding for finding in findings if finding.severity == "fault"]:
        others = [name for name, each in DEVICES.items() if each.releases and not _findings(model, graphs, name)]
        raise KilnError(
            "\n".join(
                [
                    f"{model.source} cannot be built for {device}:",
                    *(f"  {_describe(finding)}" for finding in faults),
                    f"Export the model without these, or use `device: {'` or `'.join([*others, 'onnx'])}`.",
                ]
            )
        )
    for finding in findings:
        log.warning("%s, %s The engine may not build on every %s.", model.source, _describe(finding), device)


def _findings(model: Model, graphs: list[Graph], device: str) -> tuple[Finding, ...]:
    found = [finding for graph in graphs for finding in _graph_findings(graph, device)]
    for head in model.spec.heads:
        if isinstance(head, TensorHead) and -1 in head.shape:
            cause = next((op for graph in reversed(graphs) for op in graph.find(*_DATA_DEPENDENT)), None)
            problem = f"The shape of the output '{head.name}' depends on the picture, and the engine's must be fixed."
            found.append(fault(cause.name if cause else None, problem, ""))
    return summarize(found)


def _graph_findings(graph: Graph, device: str) -> Iterator[Finding]:
    plugins = [op for op in graph.ops if op.proto.domain not in STANDARD_DOMAINS]
    yield from (fault(op.name, f"{op.kind} needs a TensorRT plugin, and a kit loads none.", "") for op in plugins)
    newest = max(graph.ops, key=_first_opset, default=None)
    for finding in check_tensorrt(graph, device):
        if finding.node is None and newest:  # the opset is too new, and this operator is why
            reason = f" {newest.kind} has no form in opset {OPSET}." if _first_opset(newest) > OPSET else ""
            yield replace(finding, node=newest.name, problem=finding.problem + reason)
        elif finding.node not in {op.name for op in plugins}:
            yield finding
    if DEVICES[device].releases == ("8.2",):
        problem = "TensorRT 8.2: NonMaxSuppression pads its output, so the nodes after it would give other results."
        yield from (fault(op.name, problem, "") for op in graph.find("NonMaxSuppression"))


def _first_opset(op: Op) -> int:
    """Return the oldest opset, from the usual one on, that has the operator."""
    opsets = range(OPSET, onnx.defs.onnx_opset_version() + 1)
    return next((opset for opset in opsets if onnx.defs.has(op.kind, opset)), 0)


def _describe(finding: Finding) -> str:
    more = f" and {finding.count - 1} more" if finding.count > 1 else ""
    return f"node {finding.node}{more}: {finding.problem}" if finding.node else finding.problem
