"""Runs a pass, and checks what it returns."""

from collections.abc import Callable, Iterator

from edgekiln.model.graph import INPUT, Model
from edgekiln.model.nodes import Add, Concat, Conv
from edgekiln.model.rewrite import Rewrite


class PassError(Exception):
    """A pass has broken the model. This is a fault in edgekiln, and not in the user's files."""


def run_pass(
    name: str, summary: str, rewrite: Callable[[Model], Model], model: Model, *, exact: bool = True
) -> tuple[Model, list[Rewrite]]:
    """Return the rewritten model, and a record of the change if there was one."""
    result = rewrite(model)
    if result.nodes == model.nodes and result.spec == model.spec:
        return model, []
    if fault := next(_faults(result), None):
        raise PassError(f"The pass {name} left a broken graph: {fault}.")
    before, after = ([each.shapes[output] for output in (INPUT, *each.outputs)] for each in (model, result))
    if before != after:
        raise PassError(f"The pass {name} changed the shape of the model's input or outputs.")
    return result, [Rewrite(name, summary, _changed(model, result), exact, result.operations - model.operations)]


def _faults(model: Model) -> Iterator[str]:
    made = {INPUT}
    for node in model.nodes:
        if node.name in made or not made.issuperset(node.inputs):
            yield f"{node.name} is made twice, or before one of its inputs"
        made.add(node.name)
    yield from (f"nothing makes the output {name}" for name in model.outputs if name not in made)
    for node in model.nodes:
        shapes = [model.shapes[name] for name in node.inputs]
        if isinstance(node, Conv):
            fits = (shapes[0].channels, len(node.bias)) == (node.weight.shape[1] * node.groups, len(node.weight))
        else:
            joined = {shape[isinstance(node, Concat) :] for shape in shapes}
            fits = len(joined) == 1 or not isinstance(node, Add | Concat)
        if not fits:
            yield f"{node.name} does not fit its inputs of {', '.join(map(str, shapes))}"


def _changed(before: Model, after: Model) -> tuple[str, ...]:
    """Return the nodes that were replaced or removed. If nodes were only added, return those."""
    replaced = tuple(node.name for node in before.nodes if after.by_name.get(node.name) is not node)
    return replaced or tuple(name for name in after.by_name if name not in before.by_name)
