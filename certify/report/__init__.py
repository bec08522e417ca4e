"""Presentation only: a certificate in words."""
