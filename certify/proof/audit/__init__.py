"""Witnesses about a model's own vectors."""

from certify.proof.witness import Witness

WITNESSES: tuple[type[Witness], ...] = ()
