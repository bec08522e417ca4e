"""A dual proves an upper bound on the margin in every dimension."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar

import numpy as np

from certify.errors import CertificateRejected
from certify.proof.arrays import Floats, Indices, floats, indices, require
from certify.proof.matrix import Matrix
from certify.proof.merging import merge
from certify.proof.rounding import SMALLEST, gamma, round_up, sqrt_up
from certify.proof.witness import Bound, Finding


@dataclass(frozen=True, eq=False)
class Dual:
    """Weights a, b >= 0 on some queries and documents, and a matrix B on them whose signs agree with S.

        margin <= ||B||_op |a| |b| / sum_ji a_j |B_ji| b_i.

    Proof. For unit vectors of margin m, m sum a_j |B_ji| b_i <= sum B_ji <a_j U_j, b_i V_i>, and the
    right side is at most ||B||_op ||diag(a) U||_F ||diag(b) V||_F = ||B||_op |a| |b|.
    """

    kind: ClassVar[str] = "dual"

    queries: Indices
    documents: Indices
    query_weights: Floats
    document_weights: Floats
    multipliers: Floats

    def work(self, matrix: Matrix) -> float:
        return norm_work(self.multipliers)

    def weighted_lines(self, matrix: Matrix) -> Iterator[tuple[Indices, Floats]]:
        """The queries with their weights, then the documents. A line without multipliers counts as 0."""
        yield self.queries, self.query_weights * self.multipliers.any(axis=1)
        yield self.documents, self.document_weights * self.multipliers.any(axis=0)

    def check(self, matrix: Matrix) -> Finding:
        return Finding(self, (self.bound(matrix, self.kind),))

    def bound(self, matrix: Matrix, source: str) -> Bound:
        rows = indices(self.queries, (None,), "dual queries", below=matrix.shape[0], distinct=True)
        columns = indices(self.documents, (None,), "dual documents", below=matrix.shape[1], distinct=True)
        a = floats(self.query_weights, rows.shape, "dual query weights")
        b = floats(self.document_weights, columns.shape, "dual document weights")
        B = floats(self.multipliers, (len(a), len(b)), "dual multipliers")
        require((a >= 0).all() and (b >= 0).all(), "a dual weight is negative")
        agrees = (B == 0) | (np.sign(B) == matrix.signs(rows, columns))
        require(agrees.all(), "a dual multiplier has the wrong sign, or lies on a free pair")
        require(B.any(), "the dual has no weight on any pair")

        norm, overhead = squared_norm(B)
        lengths, mass = (float(a @ a), float(b @ b)), float(a @ np.abs(B) @ b)
        return margin_bound(norm, lengths, mass, len(a) + len(b) + 2, overhead, source)


@dataclass(frozen=True, eq=False)
class SpectralDual:
    """The dual with equal weight on all queries and on all documents: Theorem 1.2 of the paper.

        margin <= sqrt(N n) ||J||_op / sum |J|.

    J is equal on copies, up to their signs, so it is stored for the merged matrix. There it is a
    `Dual` whose squared weights are the numbers of copies.
    """

    kind: ClassVar[str] = "spectral_dual"

    query_representatives: Indices
    document_representatives: Indices
    multipliers: Floats

    def work(self, matrix: Matrix) -> float:
        return norm_work(self.multipliers)

    def check(self, matrix: Matrix) -> Finding:
        merged = merge(matrix, self.query_representatives, self.document_representatives)
        rows, columns = merged.queries, merged.documents
        dual = Dual(rows.kept, columns.kept, np.sqrt(rows.sizes), np.sqrt(columns.sizes), self.multipliers)
        return Finding(self, (dual.bound(matrix, self.kind),))


def margin_bound(
    norm: Fraction, lengths: tuple[float, float], mass: float, roundings: int, overhead: Fraction, source: str
) -> Bound:
    """sqrt(norm |a|^2 |b|^2) / mass, rounded up.

    The squared lengths and the mass are computed sums of non-negative terms, so each has a relative
    error of at most gamma(roundings).
    """
    require(mass > 0, "the dual has no weight on any pair")
    error = gamma(roundings)
    product = Fraction(lengths[0]) * Fraction(lengths[1]) / (1 - error) ** 2
    square = norm * product / (Fraction(mass) / (1 + error)) ** 2
    value = sqrt_up(min(square, Fraction(4)))  # no margin is above 1, and a float could not hold every square
    return Bound("margin", "upper", value, source, slack=value * 4 * round_up(overhead + error))


def squared_norm(B: Floats) -> tuple[Fraction, Fraction]:
    """An upper bound on ||B||_op^2, and the share of it that only covers rounding.

    Let B be N x n with N >= n. For any number c and any n x n matrix L, put R = B'B + L L' - c I.
    As L L' is positive semidefinite, B'B <= c I + R, so ||B||^2 <= c + ||R||_F. An eigensolver and a
    Cholesky factorisation propose c and L that make R tiny, and neither is trusted.

    An entry of the computed residual E sums N + n products and c. Hence

        ||R - E||_F <= gamma(N + n + 2) (||B||_F^2 + ||L||_F^2 + c sqrt n).
    """
    if B.shape[0] < B.shape[1]:
        B = B.T
    N, n = B.shape
    gram = B.T @ B
    estimate, c, L = _propose_factor(gram)
    E = gram + L @ L.T
    E[np.diag_indices(n)] -= c

    def sum_of_squares(array: Floats) -> Fraction:
        return Fraction(float(np.vdot(array, array))) / (1 - gamma(array.size))

    sizes = sum_of_squares(B) + sum_of_squares(L) + Fraction(c) * Fraction(sqrt_up(Fraction(n)))
    bound = Fraction(c) + Fraction(sqrt_up(sum_of_squares(E))) + gamma(N + n + 2) * sizes
    return bound, abs(1 - Fraction(estimate) / bound)


def _propose_factor(gram: Floats) -> tuple[float, float, Floats]:
    """An estimate of the top eigenvalue, a number c just above it, and L with L L' close to c I - gram."""
    n = len(gram)
    try:
        estimate = float(np.linalg.eigvalsh(gram)[-1])
    except np.linalg.LinAlgError:
        estimate = float(np.trace(gram))
    # Cholesky is known to succeed once the shift passes a small multiple of n^2 u.
    for shift in n * n * 2.0**-50 * 16.0 ** np.arange(12):
        c = float(estimate * (1 + shift))
        try:
            L = np.linalg.cholesky(c * np.eye(n) - gram).astype(np.float64, copy=False)
        except np.linalg.LinAlgError:
            continue
        # With c and L on this grid and in this range, E and its squares neither underflow nor overflow.
        L[np.abs(L) < SMALLEST] = 0.0
        if 1e-101 < c < 1e140 and np.abs(L).max() < 1e70:
            return estimate, c, L
    raise CertificateRejected("the norm of the dual multipliers could not be bounded")


def norm_work(multipliers: object) -> float:
    short, long = sorted(floats(multipliers, (None, None), "dual multipliers").shape)
    return float(short**2 * (long + 6 * short))
