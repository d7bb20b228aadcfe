"""TensorFlow: a frozen graph and a Keras file."""
