"""The command that audits a model's vectors."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from certify.cli.commands.app import app
from certify.cli.commands.options import Json, Output, Quiet, Scheduler, Seed, Solver
from certify.cli.commands.source import Source, reads_matrix
from certify.questions.audit.settings import SIMILARITIES, THRESHOLDS, TOP_K, Settings
from certify.questions.options import QUANTIZATIONS

DocumentIds = Annotated[Path | None, Option(metavar="FILE", help="The ids of the document vectors, one to a line.")]


@app.command("audit")
@reads_matrix
def audit(
    matrix: Source,
    documents: Annotated[
        Path, Option(metavar="FILE", help="Document vectors: .npy, .npz, .safetensors, .pt, .parquet, or a folder.")
    ],
    queries: Annotated[Path | None, Option(metavar="FILE", help="The model's query vectors, likewise.")] = None,
    document_ids: DocumentIds = None,
    query_ids: Annotated[Path | None, Option(metavar="FILE", help="The ids of the query vectors.")] = None,
    threshold: Annotated[
        str, Option(metavar="|".join(THRESHOLDS), help="Positives outrank negatives, or are the scores above zero.")
    ] = THRESHOLDS[0],
    similarity: Annotated[str, Option(metavar="|".join(SIMILARITIES), help="How to score.")] = SIMILARITIES[0],
    truncate: Annotated[
        list[str] | None, Option(metavar="D,...", help="Keep this many leading dimensions; `full` keeps all.")
    ] = None,
    quantize: Annotated[
        list[str] | None, Option(metavar="TYPE,...", help=f"Round to {', '.join(QUANTIZATIONS)}; `none` does not.")
    ] = None,
    top_k: Annotated[int, Option("--top-k", "-k", metavar="K", help="For recall, and the top k that stays.")] = TOP_K,
    lipschitz: Annotated[
        float | None, Option(metavar="L", help="Of the encoders. Turns margins into a radius for the inputs.")
    ] = None,
    sample: Annotated[int | None, Option(metavar="N", help="Audit this many queries, drawn with the seed.")] = None,
    resume: Annotated[bool, Option("--resume", help="Keep the queries that the certificate has solved.")] = False,
    table: Annotated[Path | None, Option(metavar="FILE.csv", help="Also write a row for each query.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Also plot against bytes for each vector.")] = None,
    save_queries: Annotated[
        Path | None, Option(metavar="FILE.npz", help="Also write the best vector of each reachable query.")
    ] = None,
    store_documents: Annotated[
        bool | None,
        Option(
            "--store-documents/--digest-only", help="What the certificate holds. [default: the vectors, up to 16 MB]"
        ),
    ] = None,
    solver: Solver = "auto",
    scheduler: Scheduler = None,
    seed: Seed = 0,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Queries that are left stay undecided. [default: 600]")
    ] = None,
    required: Annotated[
        float | None, Option("--require-margin", metavar="M", help="Exit with 1 unless every query can have this.")
    ] = None,
    output: Output = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Which queries are out of reach for a model's document vectors, and how far those can shrink."""
    from certify.cli.auditing import Inputs, Outputs, run_audit

    settings = Settings(
        threshold, similarity, truncate, quantize, top_k, lipschitz, sample, store_documents, solver, seed, time_limit
    )
    inputs = Inputs(matrix, documents, document_ids, queries, query_ids)
    outputs = Outputs(output or Path(f"{matrix.stem}.audit.cert.npz"), table, plot, save_queries, json, quiet)
    raise typer.Exit(run_audit(inputs, settings, outputs, resume, required, scheduler))
