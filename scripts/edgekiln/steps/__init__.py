"""One entry point a rule: files in, files out. `runner` gives each its arguments, its log and the cache."""
