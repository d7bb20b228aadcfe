"""Measurements beside other tools. See README.md."""
