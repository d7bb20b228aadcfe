"""Tunes all the weights of a changed model together, so that its boxes come closer to the original's."""
