"""The audit of the vectors of a real model."""
