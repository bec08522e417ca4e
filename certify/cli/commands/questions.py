"""`certify run`, `margin`, `rank`, `embed` and `curve`: one function, of whose flags each takes some."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from certify.cli import flags
from certify.cli.app import register
from certify.cli.arguments import written
from certify.cli.output import Exit, complain, live_progress, note, show, show_json
from certify.options import Options

EMBEDDING = {"scheduler", "init", "resume", "required", "save_embedding"}
CORE = {"save_core", "core_queries"}

# Each command's help, and its parameters among those that not all take.
COMMANDS = {
    "run": ("Margin, sign rank and, with --dim, an embedding.", EMBEDDING | CORE),
    "margin": ("How large the margin can be, in any dimension.", {"required", "export_sdpa", *CORE}),
    "rank": ("How few dimensions allow a positive margin: the sign rank.", {"save_core"}),
    "embed": ("What margin is possible in one dimension.", EMBEDDING),
    "curve": ("The margin against the dimension, or the dimension that a margin needs.", {"plot", "scheduler"}),
}


def ask(
    command: str,
    matrix: flags.Matrix,
    reading: flags.Keywords,
    options: flags.Keywords,
    plot: Annotated[Path | None, written(metavar="FILE", help="Also draw the curve: .png, .svg or .pdf.")] = None,
    scheduler: flags.Scheduler = None,
    init: flags.Init = None,
    resume: flags.Resume = False,
    required: flags.Required = None,
    output: flags.Output = None,
    save_embedding: flags.SaveEmbedding = None,
    export_sdpa: flags.ExportSdpa = None,
    save_core: flags.SaveCore = None,
    core_queries: flags.CoreQueries = None,
    theory: flags.Theory = False,
    latex: flags.Latex = False,
    json: flags.Json = False,
    quiet: flags.Quiet = False,
) -> Exit:
    from certify.api.outputs import AnswerFiles
    from certify.api.paths import default_name, files_behind
    from certify.cli.answering import save_and_present, status_after
    from certify.cli.core import find_and_save
    from certify.cli.reading import read_aloud
    from certify.questions.answer import answer, ensure_available
    from certify.questions.budget import Budget
    from certify.questions.core import CORE_SHARE
    from certify.report.presentation import Style
    from certify.report.text.certificate import shortfalls
    from certify.report.text.layout import wrapped

    chosen, style = Options.of(command, options), Style(theory, latex)
    budget = Budget.of(chosen.time_limit)
    output = output or default_name(matrix, command, chosen.dim)
    files = AnswerFiles(chosen, output, save_embedding, plot, export_sdpa, save_core, core_queries)
    files.ensure_safe([*files_behind(matrix, reading), init])
    ensure_available(chosen.beside(scheduler))
    source = read_aloud(matrix, reading, quiet)
    files.ensure_room(source.matrix)
    start = files.start(init, resume)
    with live_progress(quiet) as progress:
        own = budget.share(1 - CORE_SHARE) if save_core and command != "rank" else budget
        certificate = answer(command, source, chosen, replace(own, progress=progress), start, scheduler)
    core: dict[str, Any] | None = None

    def present() -> None:
        remarks = " ".join(shortfalls(certificate))
        if json or latex:
            about_core = {"core": core} if save_core else {}
            show_json(style.summary(certificate) | about_core) if json else show(style.text(certificate))
            note(remarks, quiet or not remarks)
        else:
            show(style.text(certificate) + (f"\n\n{wrapped(remarks)}" if remarks else ""))

    waits = json and save_core  # the JSON tells of the core, and is printed whatever becomes of that
    try:
        with budget.deferring_interrupt():
            save_and_present(certificate, output, (lambda: None) if waits else present, quiet)
        if files.settle_checkpoint(certificate, start):
            note(f"Kept {files.checkpoint}; --resume goes on from it", quiet)
        for path in files.write_extras(certificate):
            note(f"Wrote {path}", quiet)
        if save_core:
            core = find_and_save(certificate, files, budget.promised(), not (json or latex), quiet)
    finally:
        if waits:
            present()
    if save_embedding and not (
        (result := certificate.embedding) and (result.exact if chosen.exact else result.vectors)
    ):
        complain(
            f"{save_embedding} was not written: there are no {'integer ' * chosen.exact}vectors with a positive margin"
        )
    if save_core and budget.interrupted.is_set():
        return Exit.INTERRUPTED
    if core and core["file"] != str(save_core):  # it is kept under another name
        return Exit.UNUSABLE
    return status_after(certificate, required, quiet)


for _name, (_help, _own) in COMMANDS.items():
    register(_name, _help, partial(ask, _name), without={*EMBEDDING, *CORE, "plot", "export_sdpa"} - _own)
