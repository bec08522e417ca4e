"""Witnesses from another solver's answer: a Gram matrix of the rows and columns, and the constraints' multipliers."""

import numpy as np

from certify.solvers.arrays import Factors, Floats, Signs, unit_rows
from certify.solvers.margin.balancing import Sharing, balanced
from certify.solvers.margin.proposal import Multipliers, Proposal
from certify.solvers.margin.unbiasing import of_one_length


def proposal(
    signs: Signs, gram: Floats, of_lengths: Floats, of_pairs: Floats, sharing: Sharing | None = None
) -> Proposal:
    J = np.maximum(of_pairs, 0) * np.abs(signs)
    return _primal(signs, gram, sharing).joined(
        _dual(signs, of_lengths, J * balanced(signs * J, sharing) if sharing else J)
    )


def _primal(signs: Signs, gram: Floats, sharing: Sharing | None) -> Proposal:
    values, vectors = np.linalg.eigh(gram)
    U, V = np.split(vectors * np.sqrt(np.maximum(values, 0)), [len(signs)])
    basis = np.linalg.qr(min(U, V, key=len).T)[0]  # the shorter side's span keeps every score
    found = of_one_length(Factors(U @ basis, V @ basis), sharing) if sharing else Factors(U @ basis, V @ basis)
    cosines, axis = unit_rows(found.rows) @ unit_rows(found.columns).T, 1 if sharing == "rows" else None
    lowest, highest = cosines.min(axis, where=signs > 0, initial=3), cosines.max(axis, where=signs < 0, initial=-3)
    lower = min(float(np.min((lowest - highest) / 2 if sharing else np.minimum(lowest, -highest))), 1.0)
    return Proposal().with_lower(lower, lambda: found)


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
