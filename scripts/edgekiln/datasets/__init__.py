"""Pictures and their labels, as people keep them."""
