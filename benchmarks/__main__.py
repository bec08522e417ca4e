"""Runs the parts that are named, or all of them. Each prints tables in Markdown."""

import platform
import sys
from importlib import import_module
from importlib.metadata import distributions
from pathlib import Path

from benchmarks.measuring import Skipped
from certify.solvers import machine

# Every module here with a `run` is a part.
PARTS = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py") if "\ndef run(" in path.read_text())
PACKAGES = ("numpy", "numba", "torch", "cvxpy", "scs", "daqp")


def main(names: list[str]) -> None:
    if unknown := set(names) - set(PARTS):
        sys.exit(f"no such part: {', '.join(sorted(unknown))}; choose from {', '.join(PARTS)}")
    packages = ", ".join(f"{name} {found.version}" for name in PACKAGES for found in distributions(name=name))
    print(f"{machine.cores()} cores, {platform.machine()}, Python {platform.python_version()}, {packages}")
    for name in names or PARTS:
        part = import_module(f"benchmarks.{name}")
        print(f"\n## {name}\n\n{part.__doc__}", flush=True)
        try:
            part.run()
        except Skipped as reason:
            print(f"\nSkipped: {reason}")


if __name__ == "__main__":
    main(sys.argv[1:])
