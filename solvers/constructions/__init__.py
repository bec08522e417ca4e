"""Embeddings that need no solver, and vectors from which to train."""
