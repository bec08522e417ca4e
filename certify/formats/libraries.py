"""What the readers need around other people's parsers."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from certify.errors import InputError
from certify.formats.limits import explaining_excess


def optional(package: str, extra: str = "formats") -> Any:
    try:
        return import_module(package)
    except ImportError as error:
        raise InputError(f"reading it needs {package}; install it with pip install '.[{extra}]'") from error


def is_instance(source: object, module: str, name: str) -> bool:
    """No library is imported just to recognise its types."""
    return module in sys.modules and isinstance(source, getattr(sys.modules[module], name))


@contextmanager
def parsing(failure: str) -> Iterator[None]:
    """Parsers raise every kind of error on a damaged file, and warn of parts that are not read."""
    try:
        with warnings.catch_warnings(action="ignore"), explaining_excess():
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            raise
        raise InputError(f"{failure}: {(str(error).splitlines() or [repr(error)])[0]:.200}") from error


def hdf5_nodes(file: Any) -> dict[str, Any]:
    """Returns the groups and datasets by their paths. No link is followed, since it could open another file."""
    nodes: dict[str, Any] = {}
    file.visititems(lambda path, node: nodes.update({path: node}))
    return nodes


def require_own_data(dataset: Any) -> None:
    if dataset.external or dataset.is_virtual:
        raise InputError("it refers to data in other files")
