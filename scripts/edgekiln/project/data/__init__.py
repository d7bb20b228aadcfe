"""Finds the splits, labels and class names in a data set as it was exported."""
