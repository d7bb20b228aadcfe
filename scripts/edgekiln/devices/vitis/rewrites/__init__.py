"""Rewrites that keep a model in one DPU subgraph. Each returns the very model that it was given if none is needed.

A name that survives an exact rewrite holds the same values as before. A new node has its layer's line, and a name
that begins with its layer's.
"""
