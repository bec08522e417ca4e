"""A model's vectors, from the arguments that name them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from certify.errors import InputError
from certify.formats.sources import naming
from certify.option_rules import whole
from certify.options import Options
from certify.proof.audit.corpus import Corpus, UnusableVectors
from certify.proof.audit.subject import quoted
from certify.proof.matrix import Matrix
from certify.questions.audit.matching import notes_on
from certify.questions.backends import Backends
from certify.questions.budget import Budget
from certify.vectors import QUERIES, read_if_given, read_vectors, remarks

if TYPE_CHECKING:
    from certify.measure.audit.own_variants import OwnVariant


@dataclass(frozen=True)
class Model:
    documents: Corpus
    queries: Corpus | None

    @classmethod
    def read(
        cls, documents: object, queries: object, document_ids: object, query_ids: object, options: Options
    ) -> "Model":
        corpus = read_vectors(documents, document_ids, packed=options.packed)
        return cls(corpus, read_if_given(queries, query_ids, QUERIES, packed=options.packed))

    def notes(self, matrix: Matrix | None, options: Options, budget: Budget) -> list[str]:
        """What the user should hear before the work starts, and does."""
        found = remarks(self.documents) or (remarks(self.queries) if self.queries else [])
        found += notes_on(matrix, self.documents, self.queries, options)
        for note in found:
            budget.announce(note)
        return found


def by_name(given: object, argument: str, form: str, lengths: tuple[int, ...]) -> dict[str, tuple[Any, ...]]:
    """A dict from names to tuples of one of these lengths."""
    if not isinstance(given, Mapping):
        raise InputError(f"{argument} must be a dict from names to {form}, not {type(given).__name__}")
    for name, value in given.items():
        if not (isinstance(name, str) and name and isinstance(value, tuple | list) and len(value) in lengths):
            raise InputError(f"{argument} must map each name to {form}, and {name!r:.40} does not")
    return {name: tuple(value) for name, value in given.items()}


def own_variants(given: object, options: Options) -> dict[str, "OwnVariant"]:
    from certify.measure.audit.own_variants import OwnVariant

    found, form = {}, "(documents, bytes) or (documents, queries, bytes)"
    for name, (documents, *queries, size) in by_name({} if given is None else given, "variants", form, (2, 3)).items():
        with naming(f"the variant {quoted(name)}"):
            size = whole("N", 1, 2**40).check("its bytes for each vector", size)
            model = Model.read(documents, queries[0] if queries else None, None, None, options)
        found[name] = OwnVariant(model.documents, model.queries, size)
    return found


def scanning_backends(options: Options, budget: Budget) -> Backends:
    """A device that was named and is missing is reported before any work."""
    backends = Backends(options.device, budget.announce)
    if options.device != "auto":
        backends.open()
    if options.device == "mps":
        budget.announce("Scans may need float64, which MPS lacks, so they run on the CPU")
    return backends


@contextmanager
def usable() -> Iterator[None]:
    """What the checker says of vectors is, here, a fault of the input. It also serves as a decorator."""
    try:
        yield
    except UnusableVectors as error:
        raise InputError(str(error)) from error
