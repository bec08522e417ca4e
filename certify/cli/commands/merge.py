"""`certify merge`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from certify.cli import flags
from certify.cli.app import command
from certify.cli.arguments import written
from certify.cli.output import show, show_json


@command
def merge(
    certificates: Annotated[list[Path], Argument(metavar="CERTIFICATE...")],
    output: Annotated[Path, written("--output", "-o", metavar="FILE", help="The merged certificate.")],
    allow_large: flags.AllowLarge = False,
    theory: flags.Theory = False,
    latex: flags.Latex = False,
    json: flags.Json = False,
    quiet: flags.Quiet = False,
) -> None:
    """Keep the best bound of each kind from certificates about one matrix."""
    from certify.api import combining
    from certify.api.paths import ensure_safe_to_write
    from certify.cli.answering import save_and_present
    from certify.report.presentation import Style

    ensure_safe_to_write(certificates, {"the certificate": output})
    certificate, style = combining.merge(*certificates, allow_large=allow_large), Style(theory, latex)

    def present() -> None:
        show_json(style.summary(certificate)) if json else show(style.text(certificate))

    save_and_present(certificate, output, present, quiet)
