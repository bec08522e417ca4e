"""The command that certifies many matrices."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from certify.cli.commands.app import app
from certify.cli.commands.options import (
    Device,
    Gap,
    Jobs,
    Json,
    Method,
    Quantize,
    Quiet,
    Scheduler,
    Seed,
    Solver,
    Spectral,
    Steps,
    dimensions,
)
from certify.cli.commands.source import Sources, reads_matrices
from certify.questions.options import GAP


@app.command("batch")
@reads_matrices
def batch(
    matrix: Sources,
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="For the certificates and the summary.")],
    dims: Annotated[
        list[str] | None,
        Option("--dim", "--dims", "-d", metavar="5,8,12-16", help="A job for each of these dimensions."),
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    gap: Gap = GAP,
    solver: Solver = "auto",
    device: Device = "auto",
    method: Method = "auto",
    steps: Steps = None,
    quantize: Quantize = None,
    spectral: Spectral = False,
    seed: Seed = 0,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="For each job. [default: until each stage stalls, within 600]")
    ] = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """The main job for many matrices and dimensions. A rerun resumes."""
    from certify.cli.batching import run_batch

    listed = dimensions(",".join(dims)) if dims else ()
    where = {"jobs": jobs, "executor": scheduler, "device": device, "time_limit": time_limit}
    how = {"gap": gap, "solver": solver, "method": method, "steps": steps, "quantize": quantize, "spectral": spectral}
    raise typer.Exit(run_batch(matrix.names, listed, output, json, quiet, seed=seed, **where, **how, **matrix.options))
