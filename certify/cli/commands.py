"""The commands and their options."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import certify
from certify.cli.output import show
from certify.questions.options import DEVICES, GAP, METHODS, SOLVERS, Options

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help appears in a third of the time
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)

MatrixFile = Annotated[
    Path, Argument(metavar="MATRIX", help="Queries by documents: .npz, .npy, TREC qrels, BEIR TSV or MTEB JSONL.")
]
DIM = Option("--dim", "-d", metavar="D", help="The dimension of the embedding.")
Gap = Annotated[
    float, Option(metavar="G", help="Stop once (upper - lower) / upper of the best margin is proved to be this.")
]
Solver = Annotated[str, Option(metavar="|".join(SOLVERS), help="Our own SDP and QP solvers, or one through cvxpy.")]
Device = Annotated[str, Option(metavar="|".join(DEVICES), help="Where to train.")]
Method = Annotated[str, Option(metavar="|".join(METHODS), help="How to find the embedding.")]
Spectral = Annotated[bool, Option("--spectral", help="Add the paper's unweighted spectral bound (Theorem 1.2).")]
Seed = Annotated[int, Option(metavar="N", help="Seeds every random choice.")]
TimeLimit = Annotated[
    float | None,
    Option(
        metavar="SECONDS",
        help="For the whole command. Spare time buys restarts. [default: until each stage stalls, within 600]",
    ),
]
Required = Annotated[
    float | None,
    Option(
        "--require-margin",
        metavar="M",
        help="Exit with 1 unless this margin is proved: in dimension D if one is given.",
    ),
]
Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="The certificate. [default: named after MATRIX, in this folder]"),
]
Vectors = Annotated[
    Path | None, Option("--save-embedding", metavar="FILE.npz", help="Also write the unit vectors, with their ids.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of text.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="No progress and no notes.")]


def _version(asked: bool) -> None:
    if asked:
        show(f"certify {certify.__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")] = False,
) -> None:
    """Proves what embeddings can and cannot do for a 0/1 matrix of queries by documents.

    `certify MATRIX --dim 20` is short for `certify run MATRIX --dim 20`.
    """


@app.command("run")
def run(
    matrix: MatrixFile,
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
def margin(
    matrix: MatrixFile,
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
def rank(
    matrix: MatrixFile,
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
def embed(
    matrix: MatrixFile,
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


@app.command("verify")
def verify(
    certificates: Annotated[list[Path], Argument(metavar="CERTIFICATE...")],
    matrix: Annotated[Path | None, Option(metavar="FILE", help="Also confirm that they are about this file.")] = None,
    allow_large: Annotated[bool, Option("--allow-large", help="Check even if that takes very long.")] = False,
    required: Required = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Prove every claim of a certificate again, from the file alone."""
    from certify.cli.verifying import verify_all

    raise typer.Exit(verify_all(certificates, matrix, allow_large, required, json, quiet))


@app.command("info")
def info(matrix: MatrixFile, json: Json = False, quiet: Quiet = False) -> None:
    """How a file is read, and its structure."""
    from certify.cli.matrices import show_info

    show_info(matrix, json, quiet)


@app.command("generate")
def generate(
    family: Annotated[str, Argument(metavar="FAMILY")],
    sizes: Annotated[list[float], Argument(metavar="SIZE...")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="A sparse .npz or a dense .npy. [default: FAMILY-SIZE.npz]"),
    ] = None,
    seed: Seed = 0,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Write a matrix of a known family.

    \b
    subsets DOCUMENTS RELEVANT          a query for every set of that size
    identity SIZE
    hadamard ORDER                      a power of 2
    triangular SIZE
    sparse QUERIES DOCUMENTS RELEVANT   random, with that many positives in each row
    dense QUERIES DOCUMENTS [DENSITY]   random; the density is 0.5 unless given
    """
    from certify.cli.matrices import write_generated

    write_generated(family, sizes, output, seed, json, quiet)
