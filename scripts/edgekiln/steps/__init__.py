"""One entry point a rule: files in, files out. `runner` gives each its arguments, its log and the cache."""

from edgekiln.portability import pin_kernels

pin_kernels()  # before any step imports numpy
