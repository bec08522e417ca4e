"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Option

from certify.questions.options import DEVICES, METHODS, SOLVERS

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
