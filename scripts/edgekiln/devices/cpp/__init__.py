"""The C++ in a bundle: a header with the model's preprocessing and decoding, and an example program."""
