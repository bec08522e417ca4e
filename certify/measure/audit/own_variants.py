"""An index of the user's own making, given as the vectors that it decodes to."""

from dataclasses import dataclass

import numpy as np

from certify.errors import InputError
from certify.measure.audit.indexes import Index, Made
from certify.measure.audit.retrieval import Evaluation
from certify.options import Options
from certify.proof.audit.corpus import Corpus, UnusableVectors, Variant, encoded
from certify.proof.audit.subject import Task, quoted
from certify.questions.audit.matching import query_rows, rows_of
from certify.questions.audit.ranking import Searchable


@dataclass(frozen=True)
class OwnVariant:
    """Its documents are matched with the model's as those are with the matrix. Its options hold its own similarity."""

    documents: Corpus
    queries: Corpus
    bytes_per_vector: int
    options: Options

    def index(self, name: str, task: Task, evaluation: Evaluation) -> Index:
        try:
            return self._index(name, task, evaluation)
        except (UnusableVectors, InputError) as error:
            raise InputError(f"the variant {quoted(name)}: {error}") from error

    def _index(self, name: str, task: Task, evaluation: Evaluation) -> Index:
        corpus, theirs, options = task.subject.corpus, self.documents, self.options
        order = rows_of(corpus.ids, len(corpus.vectors), theirs, "document", options)
        documents = encoded(theirs.vectors, Variant(), options.similarity == "cosine", "row {}".format, zeros=True)
        rows = query_rows(self.queries, task.matrix, evaluation.rows[evaluation.asked], theirs, options)
        own = encoded(self.queries.vectors[rows], Variant(), True, lambda place: f"query row {rows[place]}", zeros=True)
        queries = np.zeros((len(evaluation.rows), documents.shape[1]))
        queries[evaluation.asked] = own.rows(slice(None))
        index = Searchable.of(Made(theirs.vectors, (), order), documents.scales[order] / documents.longest)
        return Index(name, self.bytes_per_vector, index, queries).searched_by(options.similarity)
