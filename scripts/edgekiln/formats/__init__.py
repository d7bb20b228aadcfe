"""A model to and from ONNX, TensorFlow GraphDef and Keras."""
