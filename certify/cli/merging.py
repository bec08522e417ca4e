"""`certify merge`."""

from collections.abc import Sequence
from pathlib import Path

from certify.cli.output import note, show, show_json
from certify.cli.paths import ensure_safe_to_write
from certify.cli.presenting import Style
from certify.questions.combining import merge


def merge_files(paths: Sequence[Path], output: Path, allow_large: bool, style: Style, json: bool, quiet: bool) -> None:
    ensure_safe_to_write(paths, {"the certificate": output})
    certificate = merge(*paths, allow_large=allow_large)
    certificate.save(output)
    show_json(style.summary(certificate)) if json else show(style.text(certificate))
    note(f"Wrote {output}", quiet)
