"""The MATRIX argument, which every command that reads a matrix takes in the same way."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from certify.cli.output import note

if TYPE_CHECKING:
    from certify.formats import Reading

MatrixFile = Annotated[
    Path, Argument(metavar="MATRIX", help="Queries by documents: .npz, .npy, TREC qrels, BEIR TSV or MTEB JSONL.")
]


@dataclass(frozen=True)
class Source:
    """Where a matrix comes from, and how to read it."""

    path: Path

    @property
    def stem(self) -> str:
        """What default outputs are named after."""
        return self.path.stem

    @property
    def files(self) -> list[Path]:
        """The inputs, which no output may replace."""
        return [self.path]

    def read(self, quiet: bool) -> "Reading":
        """Reads the matrix, and says in one line how."""
        from certify.formats import read

        reading = read(self.path)
        note("; ".join([f"Read {self.path} as {reading.format}", *reading.notes]), quiet)
        return reading


def reads_matrix(command: Callable[..., None]) -> Callable[..., None]:
    """Fills a command's first parameter, `matrix: Source`, from the command line."""

    @functools.wraps(command)
    def with_source(matrix: Path, **rest: Any) -> None:
        command(Source(matrix), **rest)

    first, *others = inspect.signature(command).parameters.values()
    parameters = [first.replace(annotation=MatrixFile), *others]
    vars(with_source)["__signature__"] = inspect.Signature(parameters)
    with_source.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_source
