"""A user's project: making one, adding a model to it, and checking what it can build."""
