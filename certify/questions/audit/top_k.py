"""All positives among the first k: which negatives to pass over, and parts that hold whichever those are.

Both are hard problems, so both are searched locally, among the negatives that are likely to matter.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, vstack

from certify.proof.arrays import Floats, Indices, Signs, Sparse
from certify.questions.audit.cases import Cases, chosen, in_order
from certify.questions.audit.pursuit import TIE, Few, Pursuit, columns_of, without
from certify.questions.audit.ranking import Searchable
from certify.solvers.arrays import HullPoints, Mask, unit

# The negatives to choose among: so many for each part, within these limits.
FOR_A_PART, FEWEST_CANDIDATES, MOST_CANDIDATES = 48, 256, 4096
# Times that the negatives to pass over are chosen anew, and that a part takes more. More gain almost nothing.
SWAPS, MOST_GIFTS = 4, 30


def within_top_k(pursuit: Pursuit, cases: Cases) -> HullPoints:
    judged, documents, rows = cases.judged, pursuit.documents, np.arange(cases.judged.shape[0])
    passed, own, anchors = judged.passed, columns_of(judged.positives), pursuit.anchors(cases)
    _, strict = pursuit.exactly(cases, rows)
    depth = int(np.clip(FOR_A_PART * (passed.max() + 1), FEWEST_CANDIDATES, MOST_CANDIDATES)) + judged.top_k
    searchable = Searchable.encoded(documents)
    leaders = searchable.leaders(judged, unit(anchors + strict.directions), depth, pursuit.local.backends.scan)

    def choose(row: int) -> tuple[Indices, Sparse]:
        in_the_way = strict.weights[[row]]
        if passed[row] == 0:
            return rows[:0], in_the_way
        negatives = np.setdiff1d(np.r_[leaders[row], in_the_way.indices], own[row])
        members = np.r_[own[row], negatives]
        choice = _Choice(pursuit.few(members, cases, row), len(own[row]), int(passed[row]))
        order, reached = choice.to_pass(anchors[row], strict.directions[row], in_the_way[:, members].toarray()[0])
        parts = csr_array(choice.parts(order, reached) if pursuit.with_parts else (passed[row] + 1, len(members)))
        shape = (parts.shape[0], judged.shape[1])
        return negatives[order[: passed[row]]], csr_array((parts.data, members[parts.indices], parts.indptr), shape)

    dropped, parts = zip(*pursuit.for_each(choose, len(rows)), strict=True)
    pairs = csr_array((np.ones(passed.sum()), np.concatenate(dropped), np.r_[0, np.cumsum(passed)]), judged.shape)
    relaxed = pursuit.exactly(without(cases, pairs), rows[passed > 0])
    _, points = in_order([relaxed, chosen((rows, strict), rows[passed == 0])], documents.shape)
    return replace(points, weights=csr_array(vstack(parts, format="csr")))


@dataclass(frozen=True, eq=False)
class _Choice:
    """The positives come first among the few documents. Negatives are numbered from the first of them."""

    few: Few
    positives: int
    passed: int

    def to_pass(self, anchor: Floats, direction: Floats, weights: Floats) -> tuple[Indices, float]:
        """The negatives, led by those to pass over, and the distance without those.

        It starts from the anchor's highest, and from the heaviest. A negative that the answer no longer needs to pass
        then gives its place to the heaviest of those that are in the way now, which can only help.
        """
        orders = np.array([self._order(anchor, 0 * weights), self._order(direction, weights)])
        for _ in range(SWAPS + 1):
            kept = np.ones(orders.shape, dtype=bool)
            np.put_along_axis(kept, orders[:, : self.passed], False, axis=1)
            found, earlier = self.few.solved(self._signs(kept), strictly=True), orders
            answers = zip(found.directions, found.weights.toarray(), found.distances, earlier, strict=True)
            orders = np.array([self._order(u, w) if d > TIE else self._unblocked(old, w) for u, w, d, old in answers])
            if not np.take_along_axis(kept, orders[:, : self.passed], axis=1).any():
                break
        best = int(np.argmax(found.distances))
        first = earlier[best, : self.passed]
        return np.r_[first, orders[best][~np.isin(orders[best], first)]], float(found.distances[best])

    def parts(self, order: Indices, reached: float) -> Floats:
        """The negatives are dealt out to and fro. The weakest part then takes all that no part uses, while it helps."""
        count, turn = self.passed + 1, np.arange(len(order))
        hands = np.zeros((count, len(order)), dtype=bool)
        hands[np.where(turn // count % 2, -1 - turn % count, turn % count), order] = True
        found = self.few.solved(self._signs(hands))
        weights, distances = found.weights.toarray(), found.distances
        for _ in range(MOST_GIFTS):
            if distances[weakest := np.argmax(distances)] <= reached + TIE:
                break
            used = np.delete(weights, weakest, axis=0)[:, self.positives :].sum(axis=0) > 0
            again = self.few.solved(self._signs(~used[None]))
            if again.distances[0] > distances[weakest] - TIE:
                break
            weights[weakest], distances[weakest] = again.weights.toarray()[0], again.distances[0]
        return weights

    def _order(self, direction: Floats, weights: Floats) -> Indices:
        """By falling score. Those in the way tie, and go by their weights."""
        scores, theirs = self.few.vectors[self.positives :] @ direction, weights[self.positives :]
        if (tied := theirs > 0).any():
            scores[tied] = scores[tied].max() + TIE
        return np.lexsort((-theirs, -scores))

    def _unblocked(self, order: Indices, weights: Floats) -> Indices:
        """Where no vector serves, scores mean nothing. The heaviest then goes before all those that were passed."""
        heaviest = np.argmax(weights[self.positives :])
        return np.concatenate([[heaviest], order[order != heaviest]])

    def _signs(self, negatives: Mask) -> Signs:
        return np.hstack([np.ones((len(negatives), self.positives), np.int8), -negatives.astype(np.int8)])
