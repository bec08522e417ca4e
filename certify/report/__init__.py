"""Presentation only: a certificate in words, in pictures and as a page."""
