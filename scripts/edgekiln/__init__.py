"""edgekiln turns Darknet YOLO models into checked bundles for edge devices."""

__version__ = "0.1.0"
