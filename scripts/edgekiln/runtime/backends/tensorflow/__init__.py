"""TensorFlow 1.15 and 2."""
