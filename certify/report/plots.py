"""What all pictures share. Figures are built without pyplot, so no global state and no screen is involved."""

from pathlib import Path
from typing import TYPE_CHECKING

from certify.errors import InputError
from certify.proof.archive import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "svg", "pdf")


def check_picture_path(path: Path) -> str:
    """The format that the path's suffix names."""
    if (suffix := path.suffix.lower().lstrip(".")) not in FORMATS:
        raise InputError(f"{path}: a picture is written as .png, .svg or .pdf")
    return suffix


def save_figure(figure: "Figure", path: Path) -> None:
    suffix = check_picture_path(path)
    with replacing(path) as file:
        figure.savefig(file, format=suffix, dpi=150)
