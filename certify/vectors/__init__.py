"""Reads the files in which people keep their vectors."""
