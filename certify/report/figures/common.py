"""What all pictures share. Figures are built without pyplot, so no global state and no screen is involved."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from certify.errors import InputError
from certify.report.numbers import printable
from certify.storage import replacing

if TYPE_CHECKING:
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

FORMATS = ("png", "svg", "pdf")
REACHED, LIMIT, QUIET, MODEL = "#1f6fb2", "#c2452d", "#6b6b6b", "#b07800"
WIDTH = 5.8  # inches: at the width of a phone, the labels can still be read


def check_picture_path(path: Path) -> str:
    """The format that the path's suffix names."""
    if (suffix := path.suffix.lower().lstrip(".")) not in FORMATS:
        raise InputError(f"{path}: a picture is written as .png, .svg or .pdf")
    return suffix


def name_ticks(axis: "Axis", names: Sequence[str], longest: int, rotation: float = 0) -> None:
    """Other people's names, as plain text: no mathtext, no TeX, and an escape for each glyph that the font lacks."""
    from matplotlib import font_manager

    glyphs = font_manager.get_font(font_manager.findfont(font_manager.FontProperties())).get_charmap()
    drawable = (
        "".join(c if ord(c) in glyphs else c.encode("unicode_escape").decode() for c in name[: longest + 1])
        for name in names
    )
    labels = [printable(name, longest) for name in drawable]
    axis.set_ticks(range(len(names)), labels, parse_math=False, usetex=False, fontsize=8.5, rotation=rotation)


def svg_uri(figure: "Figure") -> str:
    """For an <img>, which can run nothing and shares no ids with its page. The same figure gives the same bytes."""
    import matplotlib

    drawn = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "certify", "svg.image_inline": True, "svg.fonttype": "path"}):
        figure.savefig(drawn, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(drawn.getvalue()).decode()}"


def save_figure(figure: "Figure", path: Path) -> None:
    suffix = check_picture_path(path)
    with replacing(path) as file:
        figure.savefig(file, format=suffix, dpi=150)
