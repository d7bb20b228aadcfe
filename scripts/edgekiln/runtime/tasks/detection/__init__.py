"""Outputs to boxes."""
