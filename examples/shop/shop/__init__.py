"""A coffee shop's till."""
