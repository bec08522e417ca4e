"""The stages for a given dimension."""
