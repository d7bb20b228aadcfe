"""A Darknet cfg and its weights to a model, with the semantics of AlexeyAB/darknet. Nothing else knows the format."""
