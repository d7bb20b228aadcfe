"""Plain ONNX for onnxruntime, and the ONNX file that TensorRT kits hold."""
