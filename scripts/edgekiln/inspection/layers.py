"""The list of a model's layers."""

from edgekiln.inspection.description import Description, dimensions
from edgekiln.model.graph import Model


def add_layers(description: Description, model: Model, as_table: bool) -> None:
    layers = description.facts["layers"] = [
        {
            "name": node.name,
            "line": node.line,
            "kind": type(node).__name__,
            "activation": node.activation.kind,
            "shape": model.shapes[node.name],
        }
        for node in model.nodes
    ]
    if as_table:
        rows = (
            {**each, "line": each["line"] or "", "shape": dimensions(model.shapes[str(each["name"])])}
            for each in layers
        )
        description.tables["Layer", "Line", "Kind", "Activation", "C x H x W"] = [list(row.values()) for row in rows]
