"""Pools that are too large for a DPU, or padded as TensorFlow cannot, as chains of pools.

The maximum of maxima is the maximum over the union of their windows, so two 5x5 pools make a 9x9 one.
"""

from dataclasses import replace

from edgekiln.devices.vitis.dpu import Engine
from edgekiln.devices.vitis.fit import DpuFit
from edgekiln.formats.graphdef.padding import padding_mode
from edgekiln.model.graph import Model
from edgekiln.model.nodes import MaxPool, Node, Pads
from edgekiln.model.passes.edit import each_node, substitute


def cascade_pools(model: Model, fit: DpuFit) -> Model:
    return each_node(model, lambda model, node: _cascade(model, node, fit.dpu.pool))


def _cascade(model: Model, pool: Node, engine: Engine) -> Model:
    if not isinstance(pool, MaxPool):
        return model
    shape = model.shapes[pool.inputs[0]]
    centred = replace(_step(pool, pool.name, pool.inputs[0], pool.size), stride=pool.stride)
    if pool.used_pads(shape) != centred.used_pads(shape) or pool.shape(shape) != centred.shape(shape):
        return model  # it has its own padding=
    if padding_mode(pool, shape) and pool.size <= engine.kernel and max(pool.pads[:2]) <= engine.leading_pad:
        return model
    largest = min(engine.kernel, 2 * engine.leading_pad + 1)
    chain: list[Node] = []
    source, size = pool.inputs[0], pool.size
    while size > largest:
        step = largest - 1 + largest % 2  # odd, so that the window stays centred
        chain.append(_step(pool, f"{pool.name}_step{len(chain)}", source, step))
        source, size = chain[-1].name, size - step + 1
    if pool.stride == (1, 1):
        return substitute(model, {pool.name: [*chain, _step(pool, pool.name, source, size)]})
    every = _step(pool, f"{pool.name}_every", source, size)
    return substitute(model, {pool.name: [*chain, every, replace(pool, inputs=(every.name,), size=1, pads=Pads())]})


def _step(pool: MaxPool, name: str, source: str, size: int) -> MaxPool:
    """A pool of stride 1 that keeps the map's size."""
    before, after = (size - 1) // 2, size // 2
    return MaxPool(name=name, inputs=(source,), size=size, pads=Pads(before, before, after, after), line=pool.line)
