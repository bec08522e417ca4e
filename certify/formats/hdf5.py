"""What every reader of HDF5 needs, so that a file cannot make it open other files."""

from typing import Any

from certify.errors import InputError


def nodes_of(file: Any) -> dict[str, Any]:
    """Returns the groups and datasets by their paths. No link is followed."""
    nodes: dict[str, Any] = {}
    file.visititems(lambda path, node: nodes.update({path: node}))
    return nodes


def require_own_data(dataset: Any) -> None:
    if dataset.external or dataset.is_virtual:
        raise InputError("it refers to data in other files")
