"""The Keras layers that one node becomes."""

from dataclasses import dataclass, field
from typing import Any

from edgekiln.runtime.arrays import Array


@dataclass(frozen=True)
class Layer:
    kind: str
    name: str
    inputs: tuple[str, ...]
    options: dict[str, Any]
    weights: tuple[Array, ...]


@dataclass(frozen=True)
class Scope:
    name: str
    layers: list[Layer] = field(default_factory=list)

    def add(self, kind: str, *inputs: str, weights: tuple[Array, ...] = (), **options: Any) -> str:
        """Add a layer, and return its name."""
        name = f"{self.name}_{kind.lower()}_{len(self.layers)}"
        self.layers.append(Layer(kind, name, inputs, options, weights))
        return name
