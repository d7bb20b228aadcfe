"""The record of a change made to a model, for the terminal, the manifest and the report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rewrite:
    name: str  # such as remove_slices
    summary: str  # one sentence for the user: what was changed, and why
    nodes: tuple[str, ...]
    exact: bool = True  # False where the model's outputs change
    added_operations: int = 0
