"""Float models to INT8, in a number format whose limits are handed in."""
