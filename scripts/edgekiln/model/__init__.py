"""The typed graph that every step reads, and what can be done to it without knowing a format or a vendor."""
