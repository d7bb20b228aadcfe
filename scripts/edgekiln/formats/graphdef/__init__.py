"""Writing and reading TensorFlow GraphDefs, without TensorFlow."""
