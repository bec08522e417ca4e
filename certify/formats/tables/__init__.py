"""Rows of cells, from any kind of file: what their columns mean, and the pairs in them."""
