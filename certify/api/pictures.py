"""Writes a figure to the file that a user named."""

from pathlib import Path
from typing import Any

from certify.errors import InputError
from certify.storage import replacing


def require_picture(path: Path | None) -> None:
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{path}: a picture is written as .png, .svg or .pdf")


def save_picture(figure: Any, path: Path) -> Path:
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)
    return path
