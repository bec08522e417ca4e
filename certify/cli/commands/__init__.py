"""The commands and their options. These modules load nothing heavy, so that `--help` is quick."""

from importlib import import_module

from certify.cli.commands.app import app

# Importing a module registers its commands, and `--help` lists them in this order.
for _module in ("questions", "audit", "batch", "verify", "report", "matrices"):
    import_module(f"{__name__}.{_module}")

__all__ = ["app"]
