"""The libraries that only some formats need."""

from importlib import import_module
from typing import Any

from certify.errors import InputError

_EXTRAS = {"faiss": "faiss"}  # any other library comes with `formats`


def optional(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        extra = _EXTRAS.get(package, "formats")
        raise InputError(f"reading it needs {package}; install it with pip install '.[{extra}]'") from error
