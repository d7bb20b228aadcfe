"""The parts of `edgekiln reproduce`."""
