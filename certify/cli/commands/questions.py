"""The commands that ask a question of a matrix."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from certify.cli.commands.app import app
from certify.cli.commands.options import (
    DIM,
    Device,
    Gap,
    Init,
    Json,
    Latex,
    Method,
    Output,
    Quantize,
    Quiet,
    Required,
    Resume,
    Scheduler,
    Seed,
    Solver,
    Spectral,
    Steps,
    Theory,
    TimeLimit,
    Vectors,
    dimensions,
)
from certify.cli.commands.source import Source, reads_matrix
from certify.cli.output import show, show_json
from certify.questions.options import GAP, Options


@app.command("run")
@reads_matrix
def run(
    matrix: Source,
    dim: Annotated[int | None, DIM] = None,
    gap: Gap = GAP,
    solver: Solver = "auto",
    device: Device = "auto",
    scheduler: Scheduler = None,
    method: Method = "auto",
    steps: Steps = None,
    init: Init = None,
    resume: Resume = False,
    quantize: Quantize = None,
    spectral: Spectral = False,
    seed: Seed = 0,
    time_limit: TimeLimit = None,
    required: Required = None,
    output: Output = None,
    vectors: Vectors = None,
    theory: Theory = False,
    latex: Latex = False,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Margin, sign rank and, with --dim, an embedding."""
    from certify.cli.answering import Request, answer
    from certify.cli.presenting import Style

    options = Options(dim, gap, solver, device, method, spectral, seed, time_limit, steps, quantize)
    request = Request(
        "run", matrix, options, output, Style(theory, latex), json, quiet, required, vectors, init, resume
    )
    raise typer.Exit(answer(replace(request, scheduler=scheduler)))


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
    theory: Theory = False,
    latex: Latex = False,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """How large the margin can be, in any dimension."""
    from certify.cli.answering import Request, answer
    from certify.cli.presenting import Style

    options = Options(gap=gap, solver=solver, spectral=spectral, seed=seed, time_limit=time_limit)
    raise typer.Exit(answer(Request("margin", matrix, options, output, Style(theory, latex), json, quiet, required)))


@app.command("rank")
@reads_matrix
def rank(
    matrix: Source,
    seed: Seed = 0,
    time_limit: TimeLimit = None,
    output: Output = None,
    theory: Theory = False,
    latex: Latex = False,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """How few dimensions allow a positive margin: the sign rank."""
    from certify.cli.answering import Request, answer
    from certify.cli.presenting import Style

    raise typer.Exit(
        answer(
            Request(
                "rank", matrix, Options(seed=seed, time_limit=time_limit), output, Style(theory, latex), json, quiet
            )
        )
    )


@app.command("embed")
@reads_matrix
def embed(
    matrix: Source,
    dim: Annotated[int, DIM],
    gap: Gap = GAP,
    solver: Solver = "auto",
    device: Device = "auto",
    scheduler: Scheduler = None,
    method: Method = "auto",
    steps: Steps = None,
    init: Init = None,
    resume: Resume = False,
    quantize: Quantize = None,
    seed: Seed = 0,
    time_limit: TimeLimit = None,
    required: Required = None,
    output: Output = None,
    vectors: Vectors = None,
    theory: Theory = False,
    latex: Latex = False,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """What margin is possible in one dimension."""
    from certify.cli.answering import Request, answer
    from certify.cli.presenting import Style

    options = Options(dim, gap, solver, device, method, False, seed, time_limit, steps, quantize)
    request = Request(
        "embed", matrix, options, output, Style(theory, latex), json, quiet, required, vectors, init, resume
    )
    raise typer.Exit(answer(replace(request, scheduler=scheduler)))


@app.command("curve")
@reads_matrix
def curve(
    matrix: Source,
    dims: Annotated[str | None, Option(metavar="5,8,12-16", help="[default: a few, from the sign rank up]")] = None,
    target_margin: Annotated[
        float | None, Option(metavar="M", help="Find the dimension that this margin needs.")
    ] = None,
    keep: Annotated[
        float | None, Option(metavar="SHARE", help="The same for a share of the best margin, as 0.9.")
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Also draw the curve: .png, .svg or .pdf.")] = None,
    gap: Gap = GAP,
    solver: Solver = "auto",
    device: Device = "auto",
    scheduler: Scheduler = None,
    seed: Seed = 0,
    time_limit: TimeLimit = None,
    output: Output = None,
    theory: Theory = False,
    latex: Latex = False,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """The margin against the dimension, or the dimension that a margin needs."""
    from certify.cli.answering import Request, answer
    from certify.cli.presenting import Style

    listed = () if dims is None else dimensions(dims)
    options = Options(
        None, gap, solver, device, "auto", False, seed, time_limit, None, None, listed, target_margin, keep
    )
    request = Request("curve", matrix, options, output, Style(theory, latex), json, quiet, plot=plot)
    raise typer.Exit(answer(replace(request, scheduler=scheduler)))


@app.command("plan")
def plan(
    documents: Annotated[float, Option(metavar="N", help="The size of the corpus, as 1e9.")],
    relevant: Annotated[float, Option(metavar="K", help="Every set of this many documents is a query.")],
    margin: Annotated[float | None, Option(metavar="M", help="The margin wanted. [default: half the best]")] = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Dimensions for a corpus too large to write down, by formula."""
    from certify.measure import planning
    from certify.report.text.plan import describe_plan

    result = planning.plan(documents, relevant, margin)
    show_json(result.summary()) if json else show(describe_plan(result))
