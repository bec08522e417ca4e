"""An index of the user's own making, given as the vectors that it decodes to."""

from dataclasses import dataclass

import numpy as np

from certify.errors import InputError
from certify.measure.audit.indexes import Index, Made
from certify.measure.audit.retrieval import Evaluation
from certify.proof.audit.corpus import Corpus, UnusableVectors, Variant, encoded
from certify.proof.audit.subject import Task, quoted, rows_by_number, rows_named
from certify.questions.audit.matching import first_number, query_rows
from certify.questions.audit.ranking import Searchable
from certify.solvers.arrays import unit_rows


@dataclass(frozen=True)
class OwnVariant:
    """Without queries, the model's are used. Documents are matched by id, or else by position."""

    documents: Corpus
    queries: Corpus | None
    bytes_per_vector: int

    def index(self, name: str, task: Task, evaluation: Evaluation) -> Index:
        try:
            return self._index(name, task, evaluation)
        except (UnusableVectors, InputError) as error:
            raise InputError(f"the variant {quoted(name)}: {error}") from error

    def _index(self, name: str, task: Task, evaluation: Evaluation) -> Index:
        corpus, theirs, queries = task.subject.corpus, self.documents, evaluation.queries
        if corpus.ids and theirs.ids:
            order = rows_named(corpus.ids, theirs, "document")
        else:
            order = rows_by_number(len(corpus.vectors), theirs, "document", first_number(None, theirs))
        documents = encoded(theirs.vectors, Variant(), task.subject.similarity == "cosine", "row {}".format, zeros=True)
        if self.queries:
            asked, queries = queries.any(axis=1), np.zeros((len(queries), documents.shape[1]))
            rows = query_rows(self.queries, task.matrix, evaluation.rows[asked], theirs)
            queries[asked] = encoded(self.queries.vectors, Variant(), True, "query row {}".format, True).vectors(rows)
        elif queries.shape[1] != documents.shape[1]:
            raise InputError(f"its documents have {documents.shape[1]} dimensions, so it needs query vectors too")
        index = Searchable.of(Made(theirs.vectors, (), order), documents.scales[order] / documents.longest)
        return Index(name, self.bytes_per_vector, index, unit_rows(queries))
