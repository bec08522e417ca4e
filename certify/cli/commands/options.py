"""Options that several commands take."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from certify.errors import InputError
from certify.questions.options import DEVICES, METHODS, MOST_POINTS, QUANTIZATIONS, SOLVERS, STEPS

DIM = Option("--dim", "-d", metavar="D", help="The dimension of the embedding.")
Gap = Annotated[
    float, Option(metavar="G", help="Stop once (upper - lower) / upper of the best margin is proved to be this.")
]
Solver = Annotated[str, Option(metavar="|".join(SOLVERS), help="Our own SDP and QP solvers, or one through cvxpy.")]
Device = Annotated[str, Option(metavar="|".join(DEVICES), help="Where to train.")]
Method = Annotated[str, Option(metavar="NAME", help=f"How to find the embedding: {', '.join(METHODS)}.")]
Steps = Annotated[int | None, Option(metavar="N", help=f"For sigmoid and infonce. [default: {STEPS}]")]
Init = Annotated[
    Path | None, Option(metavar="FILE", help="Start training from these vectors, or from a certificate's.")
]
Resume = Annotated[bool, Option("--resume", help="Go on training from the checkpoint or certificate of this output.")]
Quantize = Annotated[
    str | None, Option(metavar="|".join(QUANTIZATIONS), help="Round the vectors, and certify the rounded ones.")
]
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
Theory = Annotated[bool, Option("--theory", help="Add what follows for discrepancy and for communication.")]
Latex = Annotated[bool, Option("--latex", help="Print the table in LaTeX instead of text.")]
AllowLarge = Annotated[bool, Option("--allow-large", help="Check even if that takes very long.")]
Jobs = Annotated[
    int | None,
    Option("--jobs", "-j", metavar="N", help="Worker processes on this machine. [default: one for each core]"),
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Spread the work over this Dask scheduler's workers.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of text.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="No progress and no notes.")]


def dimensions(text: str) -> tuple[int, ...]:
    dims: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,18})\s*(?:-\s*(\d{1,18})\s*)?", part)
        if not match or not (listed := range(int(match[1]), int(match[2] or match[1]) + 1)):
            raise InputError(f"--dims takes numbers and rising ranges, as in 5,8,12-16, not {part!r}")
        dims += listed[: MOST_POINTS + 1]
    return tuple(dims)
