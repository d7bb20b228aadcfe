"""A kit's programs."""
