"""Inspects any ONNX file. The rules of each vendor are in its own package, in a module named `lint`."""
