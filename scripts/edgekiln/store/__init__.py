"""Files: fetching, caching, archiving and publishing them. Nothing here knows a neural network."""
