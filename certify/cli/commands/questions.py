"""The commands that ask a question of a matrix."""

from typing import Annotated

import typer

from certify.cli.commands.app import app
from certify.cli.commands.options import (
    DIM,
    Device,
    Gap,
    Json,
    Method,
    Output,
    Quiet,
    Required,
    Seed,
    Solver,
    Spectral,
    TimeLimit,
    Vectors,
)
from certify.cli.commands.source import Source, reads_matrix
from certify.questions.options import GAP, Options


@app.command("run")
@reads_matrix
def run(
    matrix: Source,
    dim: Annotated[int | None, DIM] = None,
    gap: Gap = GAP,
    solver: Solver = "auto",
    device: Device = "auto",
    method: Method = "auto",
    spectral: Spectral = False,
    seed: Seed = 0,
    time_limit: TimeLimit = None,
    required: Required = None,
    output: Output = None,
    vectors: Vectors = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Margin, sign rank and, with --dim, an embedding."""
    from certify.cli.answering import Request, answer

    options = Options(dim, gap, solver, device, method, spectral, seed, time_limit)
    raise typer.Exit(answer(Request("run", matrix, options, output, json, quiet, required, vectors)))


@app.command("margin")
@reads_matrix
def margin(
    matrix: Source,
    gap: Gap = GAP,
    solver: Solver = "auto",
    spectral: Spectral = False,
    seed: Seed = 0,
    time_limit: TimeLimit = None,
    required: Required = None,
    output: Output = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """How large the margin can be, in any dimension."""
    from certify.cli.answering import Request, answer

    options = Options(gap=gap, solver=solver, spectral=spectral, seed=seed, time_limit=time_limit)
    raise typer.Exit(answer(Request("margin", matrix, options, output, json, quiet, required)))


@app.command("rank")
@reads_matrix
def rank(
    matrix: Source,
    seed: Seed = 0,
    time_limit: TimeLimit = None,
    output: Output = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """How few dimensions allow a positive margin: the sign rank."""
    from certify.cli.answering import Request, answer

    raise typer.Exit(answer(Request("rank", matrix, Options(seed=seed, time_limit=time_limit), output, json, quiet)))


@app.command("embed")
@reads_matrix
def embed(
    matrix: Source,
    dim: Annotated[int, DIM],
    gap: Gap = GAP,
    solver: Solver = "auto",
    device: Device = "auto",
    method: Method = "auto",
    seed: Seed = 0,
    time_limit: TimeLimit = None,
    required: Required = None,
    output: Output = None,
    vectors: Vectors = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """What margin is possible in one dimension."""
    from certify.cli.answering import Request, answer

    options = Options(dim, gap, solver, device, method, False, seed, time_limit)
    raise typer.Exit(answer(Request("embed", matrix, options, output, json, quiet, required, vectors)))
