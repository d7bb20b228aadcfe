"""Reads an ONNX file, as PyTorch and other frameworks export it. `read.py` lists the stages in order."""
