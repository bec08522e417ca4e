"""The MATRIX argument and the reading options, which every command that reads a matrix takes in the same way."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from certify.cli.output import note

if TYPE_CHECKING:
    from certify.formats import Reading

MatrixName = Annotated[
    str,
    Argument(
        metavar="MATRIX",
        help="Queries by documents: a file in any usual format, a BEIR folder, irds:NAME, or - for standard input.",
    ),
]
MatrixNames = Annotated[
    list[str], Argument(metavar="MATRIX...", help="Files in any usual format, BEIR folders, or folders of either.")
]


def _option(kind: object, flag: str, metavar: str | None, help: str) -> Any:
    return Annotated[kind, Option(flag, metavar=metavar, help=help, show_default=False)]


# By the keywords of `formats.read`.
READING_OPTIONS = {
    "format": _option(
        str | None,
        "--format",
        "NAME",
        "Instead of going by the content: npz, npy, mtx, mat, parquet, xlsx, json, jsonl, svmlight, trec, beir, csv, "
        "tsv or text; or what a table holds: qrels, pairs, triples, dense, dense-named or dense-bare.",
    ),
    "key": _option(str | None, "--key", "NAME", "Which array, variable, sheet or split to read."),
    "columns": _option(
        str | None, "--columns", "Q,D[,G]", "The columns of query, document and grade, by name or by number from 1."
    ),
    "blank": _option(str | None, "--blank", "0", "Read blank cells as 0."),
    "min_grade": _option(float | None, "--min-grade", "G", "The least grade of a positive. [default: any above 0]"),
    "graph": _option(bool | None, "--graph", None, "Read pairs as the edges of a square adjacency matrix."),
    "transpose": _option(bool | None, "--transpose", None, "The file has documents by queries."),
    "corpus": _option(Path | None, "--corpus", "FILE", "Add the documents of this corpus that MATRIX leaves out."),
    "corpus_size": _option(int | None, "--corpus-size", "N", "Add documents without positives until there are N."),
    "unjudged": _option(
        str | None, "--unjudged", "negative|ignore", "What a pair is that the file does not list. [default: negative]"
    ),
    "ignore": _option(Path | None, "--ignore", "FILE", "Free the pairs that this file lists: they constrain nothing."),
}


@dataclass(frozen=True)
class Source:
    """Where a matrix comes from, and how to read it."""

    name: str
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def stem(self) -> str:
        """What default outputs are named after."""
        from certify.batches.inputs import stem_of

        return stem_of(self.name)

    @property
    def files(self) -> list[Path]:
        """The inputs, which no output may replace."""
        from certify.formats.sources import files_of

        names = (self.name, self.options.get("corpus"), self.options.get("ignore"))
        return [path for name in names if name for path in files_of(name)]

    def read(self, quiet: bool) -> "Reading":
        """Reads the matrix, and says in one line how."""
        from certify.formats import read

        reading = read(self.name, **self.options)
        note(f"Read {'standard input' if self.name == '-' else self.name} as {reading}", quiet)
        return reading


@dataclass(frozen=True)
class Sources:
    """Several matrices that are read in the same way."""

    names: Sequence[str]
    options: Mapping[str, Any]


def reads_matrix(command: Callable[..., None]) -> Callable[..., None]:
    """Fills a command's first parameter, `matrix: Source`, from the command line."""
    return _with_reading_options(command, Source, MatrixName)


def reads_matrices(command: Callable[..., None]) -> Callable[..., None]:
    """The same for `matrix: Sources`."""
    return _with_reading_options(command, Sources, MatrixNames)


def _with_reading_options(command: Callable[..., None], kind: type, argument: object) -> Callable[..., None]:
    @functools.wraps(command)
    def with_source(matrix: object, **rest: Any) -> None:
        options = {name: rest.pop(f"reading_{name}") for name in READING_OPTIONS}
        command(kind(matrix, options), **rest)

    first, *others = inspect.signature(command).parameters.values()
    reading = [
        inspect.Parameter(f"reading_{name}", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in READING_OPTIONS.items()
    ]
    parameters = [first.replace(annotation=argument), *others, *reading]
    vars(with_source)["__signature__"] = inspect.Signature(parameters)
    with_source.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_source
