"""A linear map for the queries, which leaves the index as it is.

Ridge regression learns the step from the model's vector to one that serves: the best query, or the least turn. Its
penalty is chosen by the error of each query when it is left out, and the kind and length of the step by the nDCG of
those same predictions. The gain is measured on queries that had no part in any of that.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from certify.measure.audit import intervals
from certify.measure.audit.record import Adapter
from certify.measure.audit.retrieval import Evaluation
from certify.proof.arrays import Floats, Indices
from certify.proof.audit.best_queries import unit_vectors
from certify.proof.audit.results import REACHABLE, Audit
from certify.proof.audit.subject import NDCG_DEPTH
from certify.questions.audit.ranking import Searchable
from certify.solvers.arrays import unit_rows
from certify.solvers.scan import Scanner

FOLDS = 5
FEWEST_QUERIES = 25
PENALTIES = np.logspace(-2, 3, 11)
# Multiples of the learnt step. That to the best query is long, and the least turn only just gets there.
TOWARD_BEST, TOWARD_TURN = (0.0, 0.25, 0.5, 0.75), (1.0, 2.0)
# A step is chosen on so many queries, each with so many of the model's own leaders.
JUDGING, POOL = 400, 60


@dataclass(frozen=True, eq=False)
class Fitting:
    """Arrays have a row for each query that `audit` has solved."""

    audit: Audit
    scanner: Scanner

    @staticmethod
    def suits(audit: Audit) -> bool:
        """An adapted query is not quantized, which would be a gain of its own."""
        return bool(audit.model and not audit.quantize and len(audit.witness.queries) >= FEWEST_QUERIES)

    @cached_property
    def rows(self) -> Indices:
        return np.sort(self.audit.witness.queries)

    @cached_property
    def queries(self) -> Floats:
        audit = self.audit
        return audit.task.queries(audit.witness.variant).vectors(np.searchsorted(audit.sample, self.rows))

    @cached_property
    def index(self) -> Searchable:
        return Searchable.encoded(self.audit.task.documents(self.audit.witness.variant))

    @cached_property
    def leaders(self) -> list[Indices]:
        return self.index.leaders(self.audit.task.judged.with_rows(self.rows), self.queries, POOL, self.scanner)

    @cached_property
    def steps(self) -> list[tuple[Floats, tuple[float, ...]]]:
        """A query that no vector serves stays where it is."""
        audit, found = self.audit, list[tuple[Floats, tuple[float, ...]]]()
        for witness, lengths in ((audit.witness, TOWARD_BEST), (audit.turns and audit.turns.witness, TOWARD_TURN)):
            if witness:
                moved, aims = audit.verdicts[witness.queries] == REACHABLE, self.queries.copy()
                aims[np.searchsorted(self.rows, witness.queries[moved])] = unit_vectors(witness.vectors)[moved]
                found.append((aims - self.queries, lengths))
        return found

    def fitted(self, training: Indices) -> Floats:
        """The matrix W, for queries @ W. `training` holds places in `rows`, in random order."""
        left, values, right = np.linalg.svd(self.queries[training], full_matrices=False)
        maps, predictions = [], []
        for steps, lengths in self.steps:
            wanted = steps[training]
            parts = left.T @ wanted

            def left_out(penalty: float, wanted: Floats = wanted, parts: Floats = parts) -> Floats:
                kept = values**2 / (values**2 + penalty)
                return np.asarray((wanted - (left * kept) @ parts) / (1 - left**2 @ kept)[:, None])

            penalty = min(PENALTIES, key=lambda penalty: np.linalg.norm(left_out(penalty)))
            learnt, predicted = (right.T * (values / (values**2 + penalty))) @ parts, wanted - left_out(penalty)
            maps += [(length, learnt) for length in lengths]
            predictions += [length * predicted[:JUDGING] for length in lengths]
        merits = sum(map(self._merits, training[:JUDGING], np.stack(predictions, axis=1)))
        length, learnt = maps[int(np.argmax(merits))]
        return np.asarray(np.eye(len(learnt)) + length * learnt)

    def held_out(self, evaluation: Evaluation, random: np.random.Generator) -> Adapter:
        order, adapted = random.permutation(len(self.rows)), np.empty(self.queries.shape)
        for fold in np.array_split(np.arange(len(order)), FOLDS):
            adapted[order[fold]] = self.queries[order[fold]] @ self.fitted(np.delete(order, fold))
        evaluation = evaluation.only(self.rows)
        rankings = self.index.leaders(evaluation.judged, unit_rows(adapted), NDCG_DEPTH, self.scanner)
        before, after = evaluation.scores(self.leaders).ndcg, evaluation.scores(rankings).ndcg
        gain = intervals.difference(after, before)
        assert gain is not None
        return Adapter(len(order), FOLDS, float(before.mean()), float(after.mean()), gain)

    def _merits(self, place: int, steps: Floats) -> Floats:
        """A query's binary nDCG after each of these steps, among its positives and its leaders."""
        positives, row = self.audit.task.judged.positives, self.rows[place]
        own = positives.indices[positives.indptr[row] : positives.indptr[row + 1]]
        pool = np.r_[np.setdiff1d(self.leaders[place], own), own]
        scores = (self.queries[place] + steps) @ self.index.corpus.rows(pool).T * self.index.scales[pool]
        hits = np.argsort(-scores, kind="stable")[:, :NDCG_DEPTH] >= len(pool) - len(own)
        discounts = 1 / np.log2(2 + np.arange(hits.shape[1]))
        return np.asarray(hits @ discounts / discounts[: len(own)].sum())
