"""edgekiln turns ONNX and Darknet models into checked bundles for edge devices."""

__version__ = "0.1.0"
