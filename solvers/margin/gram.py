"""Witnesses from another solver's answer: a Gram matrix of the rows and columns, and the constraints' multipliers."""

import numpy as np

from certify.solvers.arrays import Factors, Floats, Signs
from certify.solvers.margin.proposal import Multipliers, Proposal


def proposal(signs: Signs, gram: Floats, of_lengths: Floats, of_pairs: Floats) -> Proposal:
    return _primal(signs, gram).joined(_dual(signs, of_lengths, np.maximum(of_pairs, 0) * np.abs(signs)))


def _primal(signs: Signs, gram: Floats) -> Proposal:
    values, vectors = np.linalg.eigh(gram)
    U, V = np.split(vectors * np.sqrt(np.maximum(values, 0)), [len(signs)])
    basis = np.linalg.qr(min(U, V, key=len).T)[0]  # the shorter side's span keeps every score
    U, V = U @ basis, V @ basis
    lengths = np.outer(np.linalg.norm(U, axis=1), np.linalg.norm(V, axis=1))
    lower = float((signs * (U @ V.T) / (lengths + 1e-300)).min(where=signs != 0, initial=1))
    return Proposal().with_lower(lower, lambda: Factors(U, V))


def _dual(signs: Signs, weights: Floats, J: Floats) -> Proposal:
    """Weights near zero are noise, and dividing by them would spoil the norm. The best floor is kept."""

    def floored(floor: float) -> Proposal:
        a, b = np.split(np.sqrt(weights + floor * weights.mean()), [len(J)])
        dual = Multipliers(np.arange(len(a)), np.arange(len(b)), a, b, signs * J / np.outer(a, b))
        upper = np.linalg.norm(dual.values, 2) * np.linalg.norm(a) * np.linalg.norm(b) / J.sum()
        return Proposal().with_upper(float(upper), lambda: dual)

    if not (J.any() and weights.any()):
        return Proposal()
    return min((floored(10.0**-k) for k in range(1, 12)), key=lambda found: found.upper)
