"""TensorRT engines for Jetsons and other NVIDIA GPUs, and TensorRT for RTX."""
