"""A mock of the part of AMD's `xir` module that a program on a board uses. Runs on Python 3.6."""

import sys
import weakref
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
import xir_format


class _Attributed:
    def has_attr(self, key):
        return key in self._attrs

    def get_attr(self, key):
        return self._attrs[key]


class Tensor(_Attributed):
    def __init__(self, message):
        self.name, self.dims = message.tensor_name, list(message.tensor_dim)
        self._attrs = xir_format.get_attrs(message.tensor_attr)


class Subgraph(_Attributed):
    def __init__(self, message, graph):
        self._message, self._attrs = message, xir_format.get_attrs(message.subg_attr)
        self._graph = weakref.ref(graph)  # The real one is a bare pointer.

    def toposort_child_subgraph(self):
        return [Subgraph(child, self._graph()) for child in self._message.subg_child]


class Graph:
    @staticmethod
    def deserialize(path):
        if not isinstance(path, str):
            raise TypeError("deserialize(): incompatible function arguments")
        graph = Graph()
        graph._message = xir_format.Graph.FromString(Path(path).read_bytes())
        return graph

    def get_root_subgraph(self):
        return Subgraph(self._message.subg_root, self)
