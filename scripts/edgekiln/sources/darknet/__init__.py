"""A Darknet cfg and its weights to a model, with the semantics of AlexeyAB/darknet. No other room knows the format."""
