"""Data sets, and scores of any callable detector."""
