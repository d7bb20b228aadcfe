"""What goes into a network, and what its outputs mean."""
