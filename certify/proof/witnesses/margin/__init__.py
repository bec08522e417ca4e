"""Witnesses on the best margin, in any dimension or for fixed documents."""
