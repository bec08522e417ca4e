"""`certify verify`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from certify.cli import flags
from certify.cli.app import command
from certify.cli.output import Exit, complain, note, refuse, show, show_json
from certify.errors import InputError
from certify.options import Options
from certify.report.numbers import counted


@command
def verify(
    certificates: flags.Certificates,
    matrix: Annotated[Path | None, Option(metavar="FILE", help="Also confirm that they are about this file.")] = None,
    ignore: Annotated[Path | None, Option(metavar="FILE", help="With --matrix: the pairs that were ignored.")] = None,
    documents: Annotated[
        Path | None, Option(metavar="FILE", help="The vectors of an audit. Needed if it holds only their digest.")
    ] = None,
    document_ids: flags.DocumentIds = None,
    *,
    options: flags.Keywords,
    allow_large: flags.AllowLarge = False,
    required: flags.Required = None,
    threshold: Annotated[
        str | None,
        Option(
            metavar="zero|global|per-query", help="The rule for --require-margin. [default: zero, or an audit's own]"
        ),
    ] = None,
    theory: flags.Theory = False,
    latex: flags.Latex = False,
    json: flags.Json = False,
    quiet: flags.Quiet = False,
    jobs: flags.Jobs = None,
) -> Exit:
    """Prove every claim of a certificate again, from the file alone."""
    from certify.api.paths import certificates_in
    from certify.api.verifier import Verifier
    from certify.report.presentation import Style
    from certify.vectors import read_audited

    if ignore and not matrix:
        raise InputError("--ignore needs --matrix")
    paths, corpus = certificates_in(certificates), read_audited(documents, document_ids, Options.of("verify", options))
    single = len(certificates) == 1 and paths == certificates
    in_full = single and not (quiet or json)
    rule = None if threshold is None else Options(rule=threshold).rule
    verifier = Verifier(matrix, ignore, corpus, allow_large, required, Style(theory, latex), json, in_full, rule)

    entries, statuses = [], []
    for verdict in verifier.judge_all(paths, jobs):
        entries.append(verdict.as_json())
        if verdict.text and not json:
            show(verdict.text)
        for remark in verdict.remarks:
            note(f"Unchecked, from the file's record: {remark}")
        if verdict.error:
            statuses.append(refuse(verdict.error))
        elif verdict.gate and not verdict.gate.passed:
            complain(f"{verdict.path}: {verdict.gate.line}")
            statuses.append(Exit.NOT_PROVED)
        elif verdict.gate and (json or latex):  # the text would have said it
            note(f"{verdict.path}: {verdict.gate.line}", quiet)
    if json:
        show_json(entries[0].get("summary", entries[0]) if single else {"certificates": entries})
    elif not single:
        note(f"Verified {sum(entry['verified'] for entry in entries):,} of {counted(len(paths), 'file')}.", quiet)
    return min(statuses, default=Exit.ANSWERED)  # a rejection outranks an unreadable file
