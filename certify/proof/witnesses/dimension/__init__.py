"""Witnesses on the margin in a given dimension."""
