"""`certify audit`: read, ask, save, print."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from certify.api.certificate import Interrupted
from certify.cli.answering import note_worker_trouble
from certify.cli.commands.source import Source
from certify.cli.output import Exit, live_progress, note, show, show_json
from certify.cli.paths import ensure_safe_to_write
from certify.cli.verifying import meets_requirement, validate_requirement
from certify.errors import InputError
from certify.proof.audit.corpus import TYPES, Corpus
from certify.proof.audit.results import REACHABLE, Audit
from certify.questions.audit.api import answer, read_model
from certify.questions.audit.settings import Settings
from certify.questions.clock import Clock
from certify.report.figures.audit import plot_audits
from certify.report.figures.common import check_picture_path, save_figure
from certify.report.numbers import counted
from certify.report.text.audit import describe_audits
from certify.report.text.audit_table import csv_table
from certify.storage import replacing, write_archive
from certify.vectors import files_of, read_vectors


@dataclass(frozen=True)
class Inputs:
    matrix: Source
    documents: Path
    document_ids: Path | None
    queries: Path | None
    query_ids: Path | None

    @property
    def files(self) -> list[Path | None]:
        vectors = [file for path in (self.documents, self.queries) if path for file in files_of(path)]
        return [*self.matrix.files, *vectors, self.document_ids, self.query_ids]


@dataclass(frozen=True)
class Outputs:
    certificate: Path
    table: Path | None
    plot: Path | None
    best_queries: Path | None
    json: bool
    quiet: bool

    def best_query_files(self, settings: Settings) -> list[Path]:
        """One for each variant. Several are told apart by name, as in best.d64.int8.npz."""
        path, variants = self.best_queries, list(product(settings.truncate, settings.quantize))
        if path is None or len(variants) == 1:
            return [path] if path else []
        tags = [f".{f'd{cut}' if cut else 'full'}{f'.{scheme}' if scheme else ''}" for cut, scheme in variants]
        return [path.parent / f"{path.stem}{tag}{path.suffix}" for tag in tags]


def run_audit(
    inputs: Inputs,
    settings: Settings,
    outputs: Outputs,
    resume: bool,
    required: float | None,
    scheduler: str | None = None,
) -> Exit:
    clock, quiet = Clock(settings.time_limit), outputs.quiet
    validate_requirement(required)
    _ensure_safe(inputs, settings, outputs)
    reading = inputs.matrix.read(quiet)
    corpus, model = read_vectors(inputs.documents, inputs.document_ids), read_model(inputs.queries, inputs.query_ids)
    for path, vectors, ids in (
        (inputs.documents, corpus, reading.matrix.document_ids),
        (inputs.queries, model, reading.matrix.query_ids),
    ):
        if vectors:
            note(f"Read {path} as {_contents(vectors)}, matched by {'position' if ids is None else 'id'}", quiet)
    earlier = outputs.certificate if resume and outputs.certificate.exists() else None
    if resume and earlier is None:
        note(f"There is no {outputs.certificate} to resume from, so the audit starts afresh", quiet)

    status = Exit.ANSWERED
    try:
        with live_progress(quiet) as progress:
            certificate = answer(reading, corpus, model, settings, earlier, clock, progress, scheduler)
    except Interrupted as interruption:
        certificate, status = interruption.certificate, Exit.INTERRUPTED
        note("Interrupted. This is what was proved so far; --resume continues.", quiet)

    assert certificate.audits
    note_worker_trouble(certificate, quiet)
    try:
        certificate.save(outputs.certificate)
    finally:  # the answer is worth showing even if the disk has filled up
        show_json(certificate.summary()) if outputs.json else show(describe_audits(certificate.audits))
    _write_extras(certificate.audits, settings, outputs)
    return status or (Exit.ANSWERED if meets_requirement(certificate, required) else Exit.NOT_PROVED)


def _ensure_safe(inputs: Inputs, settings: Settings, outputs: Outputs) -> None:
    if outputs.plot:
        check_picture_path(outputs.plot)
    if outputs.best_queries and outputs.best_queries.suffix != ".npz":
        raise InputError(f"{outputs.best_queries}: query vectors are written as .npz")
    named = {"the certificate": outputs.certificate, "the table": outputs.table, "the plot": outputs.plot}
    named |= {f"the query vectors {path.name}": path for path in outputs.best_query_files(settings)}
    ensure_safe_to_write(inputs.files, named)


def _contents(corpus: Corpus) -> str:
    count, dim = corpus.vectors.shape
    return f"{counted(count, f'{TYPES[corpus.vectors.dtype]} vector')} of {counted(dim, 'dimension')}"


def _write_extras(audits: tuple[Audit, ...], settings: Settings, outputs: Outputs) -> None:
    alone = audits[0].task.subject.documents is not None
    needs = "" if alone else ", with the vectors' digest only: `certify verify` needs --documents"
    note(f"Wrote {outputs.certificate}{needs}", outputs.quiet)
    if outputs.table:
        with replacing(outputs.table) as file:
            file.writelines(line.encode(errors="backslashreplace") for line in csv_table(audits))
    if outputs.plot:
        save_figure(plot_audits(audits), outputs.plot)
    files = outputs.best_query_files(settings)
    for path, audit in zip(files, audits, strict=False):
        reached = audit.verdicts == REACHABLE
        arrays = {"ids": np.array(audit.query_ids), "embeddings": audit.best_queries}
        arrays["margins"] = audit.query_margins.lower
        write_archive(path, {name: array[reached] for name, array in arrays.items()})
    for path in filter(None, [outputs.table, outputs.plot, *files]):
        note(f"Wrote {path}", outputs.quiet)
