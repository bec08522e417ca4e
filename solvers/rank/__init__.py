"""Searches for witnesses on the sign rank, from below and from above."""
