"""Translates the ONNX that a model carries to TensorFlow. The GraphDef and Keras writers share it."""
