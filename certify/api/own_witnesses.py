"""The witnesses that users bring, in the form in which they have them. Each becomes one that the checker knows.

A row or column is named by its number from 0, or by its id.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from certify.errors import InputError
from certify.proof.arrays import Floats, Indices
from certify.proof.matrix import Matrix
from certify.proof.witnesses.margin import dual, embedding
from certify.proof.witnesses.rank import shattering
from certify.proof.witnesses.rank.order import SignChanges
from certify.questions.reduction import in_range
from certify.solvers.rank.ordering import counted
from certify.solvers.rank.shattering import showing_patterns

Members = Iterable[int | str]


@dataclass(frozen=True, eq=False)
class Embedding:
    """A vector of any nonzero length for each query and each document. It bounds the margin and the sign rank."""

    queries: ArrayLike
    documents: ArrayLike

    def for_checker(self, matrix: Matrix) -> embedding.Embedding:
        queries, documents = (_scaled(_numbers(side, 2, "vectors"), axis=1) for side in (self.queries, self.documents))
        return embedding.Embedding(np.arange(matrix.shape[0]), np.arange(matrix.shape[1]), queries, documents)


@dataclass(frozen=True, eq=False)
class Dual:
    """A matrix J whose entries are zero or have the signs of S, on the matrix or a submatrix. For weights p, q > 0,

        margin <= ||J / sqrt(p q')||_op sqrt(sum p sum q) / sum |J|.

    Without weights, that is Theorem 1.2 of the paper.
    """

    multipliers: Any
    query_weights: ArrayLike | None = None
    document_weights: ArrayLike | None = None
    queries: Members | None = None
    documents: Members | None = None

    def for_checker(self, matrix: Matrix) -> dual.Dual:
        rows, columns = _numbered(self.queries, matrix.transposed), _numbered(self.documents, matrix)
        J = _scaled(_numbers(self.multipliers, 2, "multipliers"))
        p, q = (
            np.ones(len(places)) if weights is None else _scaled(_numbers(weights, 1, "weights"))
            for weights, places in ((self.query_weights, rows), (self.document_weights, columns))
        )
        if not J.shape == (len(p), len(q)) == (len(rows), len(columns)):
            raise InputError(
                f"a dual on {len(rows)} x {len(columns)} pairs needs multipliers and weights of that shape"
            )
        used = J.any(axis=1), J.any(axis=0)
        if not ((p[used[0]] > 0).all() and (q[used[1]] > 0).all() and (p >= 0).all() and (q >= 0).all()):
            raise InputError("a dual's weights must not be negative, nor zero on a row or column that has multipliers")
        a, b = np.sqrt(p), np.sqrt(q)
        return dual.Dual(rows, columns, a, b, _scaled(J / np.outer(np.where(a, a, 1), np.where(b, b, 1))))


@dataclass(frozen=True, eq=False)
class ShatteredSet:
    """Documents on which the queries show every sign pattern or its negation. With `transposed`, the reverse."""

    members: Members
    transposed: bool = False

    def for_checker(self, matrix: Matrix) -> shattering.ShatteredSet:
        members = _numbered(self.members, matrix := matrix.oriented(bool(self.transposed)))
        return shattering.ShatteredSet(bool(self.transposed), members, showing_patterns(matrix.signs(columns=members)))


@dataclass(frozen=True, eq=False)
class Order:
    """All documents, or with `transposed` all queries, in an order with few sign changes, and a sign for each place."""

    order: Members
    negations: ArrayLike | None = None
    transposed: bool = False

    def for_checker(self, matrix: Matrix) -> SignChanges:
        places = _numbered(self.order, matrix := matrix.oriented(bool(self.transposed)))
        given = np.ones(len(places)) if self.negations is None else _numbers(self.negations, 1, "negations")
        if given.shape != places.shape or (np.abs(given) != 1).any():
            raise InputError("negations must be +1 or -1, one for each place in the order")
        found = counted(matrix.transposed.positives, places, given.astype(np.int8))
        return SignChanges(bool(self.transposed), places, found.negations, found.most)


def _numbers(given: Any, axes: int, name: str) -> Floats:
    try:
        given = given.detach().cpu().double() if hasattr(given, "detach") else given
        array = np.asarray(given.toarray() if hasattr(given, "toarray") else given)
        array = array.astype(np.float64, casting="unsafe" if array.dtype == object else "same_kind")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"the {name} must be an array of real numbers") from error
    if array.ndim != axes or array.size == 0 or not np.isfinite(array).all():
        raise InputError(f"the {name} must be finite, not empty, and have {axes} ax{'e' if axes > 1 else 'i'}s")
    return np.asarray(array)


def _scaled(array: Floats, axis: int | None = None) -> Floats:
    """By a power of two, which changes no bound, into the range that the checker takes."""
    return in_range(np.ldexp(array, -np.frexp(np.abs(array).max(axis=axis, keepdims=True))[1]))


def _numbered(names: Members | None, matrix: Matrix) -> Indices:
    """The numbers of these columns."""
    size = matrix.shape[1]
    if names is None:
        return np.arange(size)
    numbers: dict[object, int] = {name: place for place, name in enumerate(matrix.document_ids or ())}
    places = []
    for name in names if isinstance(names, Iterable) and not isinstance(names, str) else [None]:
        place = numbers.get(name, -1) if isinstance(name, str) else name
        if isinstance(place, bool) or not isinstance(place, int | np.integer) or not 0 <= place < size:
            raise InputError(
                f"a witness must list rows or columns by id or by number from 0 to {size - 1}, not {name!r:.60}"
            )
        places.append(int(place))
    if not places:
        raise InputError("a witness must list at least one row or column")
    return np.array(places, dtype=np.int64)
