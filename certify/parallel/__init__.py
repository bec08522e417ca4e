"""Runs calls in other processes or on a cluster. It knows no question."""
