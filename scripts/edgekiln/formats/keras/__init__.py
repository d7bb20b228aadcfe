"""A model as a Keras .h5 file."""
