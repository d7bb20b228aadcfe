"""Unity: the ONNX dialects of Barracuda and Sentis, their limits, and the C# that runs a detector."""
