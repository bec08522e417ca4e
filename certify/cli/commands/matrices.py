"""The commands that show or write a matrix."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from certify.cli.commands.app import app
from certify.cli.commands.options import Json, Quiet, Seed
from certify.cli.commands.source import Source, reads_matrix


@app.command("info")
@reads_matrix
def info(matrix: Source, json: Json = False, quiet: Quiet = False) -> None:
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
    disjointness BITS
    inner-product BITS
    gap-hamming BITS [GAP]              free within GAP of BITS / 2; the root of BITS unless given
    """
    from certify.cli.matrices import write_generated

    write_generated(family, sizes, output, seed, json, quiet)
