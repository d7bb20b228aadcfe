"""Replaces activations that a device lacks by fitted ones that it has."""
