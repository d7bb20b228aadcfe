"""Translates the ONNX that a model carries into the few rank-4 operators that every Barracuda runs correctly."""
