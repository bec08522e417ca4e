"""A dual for a matrix with many equal blocks, stored and checked once for each class of blocks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar

import numpy as np

from certify.proof.arrays import Floats, Indices, floats, indices, require, row_of_entry
from certify.proof.dual import margin_bound, norm_work, squared_norm
from certify.proof.matrix import NEGATIVE, Matrix
from certify.proof.rounding import SMALLEST, gamma, sqrt_up
from certify.proof.witness import Finding


@dataclass(frozen=True, eq=False)
class BlockDual:
    """The `Dual` on a submatrix that is negative outside disjoint blocks, and alike on a class's blocks.

    Class c has k_c blocks of h_c queries by w_c documents. Weights and multipliers are indexed by the
    place within a block, class after class. The multiplier of a pair is `within` if both lie in one
    block, and otherwise `between`.

    In each class, change basis from the copies to their mean and its complement. That is orthogonal,
    and turns B into a direct sum: k_c - 1 times the difference T_c = within_c - between_cc, and once

        F = diag(sqrt k) between diag(sqrt k) + (the T_c along the diagonal).

    So ||B||_op is at most the largest of the norms of F and of the T_c that occur.
    """

    kind: ClassVar[str] = "block_dual"

    classes: Indices  # a row (k, h, w) for each
    queries: Indices  # class after class, block after block
    documents: Indices
    query_weights: Floats
    document_weights: Floats
    within: Floats
    between: Floats

    def work(self, matrix: Matrix) -> float:
        k, h, w = self._classes(matrix).T.astype(np.float64)
        return 2 * norm_work(self.between) + 200 * float(k @ (h * w)) + 1e7 * len(k)

    def weighted_lines(self) -> Iterator[tuple[Indices, Floats]]:
        """The queries with their weights, then the documents with theirs."""
        sides = ((self.queries, self.query_weights, 1), (self.documents, self.document_weights, 2))
        for lines, weights, axis in sides:
            parts = np.split(weights, np.cumsum(self.classes[:-1, axis]))
            yield (lines, np.concatenate([np.tile(*pair) for pair in zip(parts, self.classes[:, 0], strict=True)]))

    def check(self, matrix: Matrix) -> Finding:
        k, h, w = self._classes(matrix).T
        N, n = matrix.shape
        rows = indices(self.queries, (int(k @ h),), "dual queries", below=N, distinct=True)
        columns = indices(self.documents, (int(k @ w),), "dual documents", below=n, distinct=True)
        a = floats(self.query_weights, (int(h.sum()),), "dual query weights")
        b = floats(self.document_weights, (int(w.sum()),), "dual document weights")
        within = floats(self.within, (len(a), len(b)), "dual multipliers")
        between = floats(self.between, within.shape, "dual multipliers")
        require((a >= 0).all() and (b >= 0).all(), "a dual weight is negative")
        require((between <= 0).all(), "a dual multiplier has the wrong sign")
        _require_negative_between(matrix, rows, columns, np.repeat(h, k), np.repeat(w, k))

        row_copies, column_copies = np.repeat(k, h).astype(np.float64), np.repeat(k, w).astype(np.float64)
        pairs = np.outer(row_copies, column_copies)  # exact; each class's own square is corrected below
        F = np.sqrt(pairs) * between
        sizes = np.abs(F)  # bounds the terms of each entry of F, and of the T_c
        masses = pairs * np.abs(between)
        differences = []
        for copies, r, c, block_rows, block_columns in zip(
            k, _runs(h), _runs(w), _runs(k * h), _runs(k * w), strict=True
        ):
            own = within[r, c]
            lines = (rows[block_rows].reshape(copies, -1, 1), columns[block_columns].reshape(copies, 1, -1))
            signs = matrix.signs_at(*(x.ravel() for x in np.broadcast_arrays(*lines))).reshape(copies, *own.shape)
            require(((own == 0) | (np.sign(own) == signs)).all(), "a dual multiplier has the wrong sign")
            F[r, c] += own - between[r, c]
            sizes[r, c] += np.abs(own) + np.abs(between[r, c])
            masses[r, c] = copies * (np.abs(own) + (copies - 1) * np.abs(between[r, c]))
            if copies > 1:
                differences.append(own - between[r, c])

        # An entry took at most four roundings, and is moved by less than SMALLEST to meet the model.
        drift = gamma(8) * Fraction(float(np.sqrt(np.vdot(sizes, sizes)))) + Fraction(SMALLEST) * F.size
        parts = [np.where(np.abs(part) < SMALLEST, 0.0, part) for part in (F, *differences)]
        norms = [squared_norm(part) for part in parts if part.any()]
        require(norms, "the dual has no weight on any pair")
        square, overhead = max(norms)
        root = Fraction(sqrt_up(square))
        bound = margin_bound(
            (root + drift) ** 2,
            lengths=(float((row_copies * a) @ a), float((column_copies * b) @ b)),
            mass=float(a @ masses @ b),
            roundings=len(a) + len(b) + 6,
            overhead=max(other for _, other in norms) + overhead + drift / root,
            source=self.kind,
        )
        return Finding(self, (bound,))

    def _classes(self, matrix: Matrix) -> Indices:
        classes = indices(self.classes, (None, 3), "block classes", below=max(matrix.shape) + 1)
        require(len(classes) > 0 and (classes[:, 0] > 0).all(), "a block dual needs blocks")
        lines = math.fsum(classes[:, 0] * (classes[:, 1] + classes[:, 2]))
        require(classes[:, 1:].any(axis=1).all() and lines <= sum(matrix.shape), "the blocks do not fit the matrix")
        return classes


def _require_negative_between(
    matrix: Matrix, rows: Indices, columns: Indices, heights: Indices, widths: Indices
) -> None:
    listed = matrix.offsets[rows][:, columns]
    row_block, column_block = (np.repeat(np.arange(len(sizes)), sizes) for sizes in (heights, widths))
    inside = row_block[row_of_entry(listed)] == column_block[listed.indices]
    require(matrix.unlisted == NEGATIVE and inside.all(), "a pair between two blocks is not negative")


def _runs(lengths: Indices) -> list[slice]:
    return [slice(stop - length, stop) for stop, length in zip(np.cumsum(lengths), lengths, strict=True)]
