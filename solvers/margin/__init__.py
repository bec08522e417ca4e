"""Solvers for the best margin in any dimension. `docs/methods.md` explains how they fit together."""
