from tests.support.new_project import edgekiln, inputs

__all__ = ["edgekiln", "inputs"]
