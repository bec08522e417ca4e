"""One file for each command. They import the rest inside their bodies, so that `--help` is quick."""

from importlib import import_module

from certify.cli.app import app

# Importing a module registers its command, and `--help` lists them in this order.
for _name in "run margin rank embed curve plan audit batch verify merge report info generate".split():  # noqa: SIM905
    import_module(f"{__name__}.{_name}")

__all__ = ["app"]
