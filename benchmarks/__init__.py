"""Measurements beside other tools. See README.md."""

from edgekiln.portability import pin_kernels

pin_kernels()  # as every step of a build does
