"""Spherical codes from binary ones of length n = 2^t: Kerdock's, Delsarte and Goethals's, and the duals of BCH codes.

Each is a union of Hadamard bases, whose signs are changed by quadratic forms on GF(2)^t. Two bases have the cosines
2^(-r/2) if their forms differ by one of rank r. With m the odd one of t and t - 1, the forms are those on GF(2^m):

    Tr(a x^3 + b x^5 + ...)      and, if t is even,      sum over 0 < j < m/2 of Tr((u x)^(2^j + 1)) + y Tr(u x).

So for even t there are n / 2 bases with cosines of 1 / sqrt n, and for odd t there are n with sqrt(2 / n). Each
further term multiplies their number by 2^m, and doubles the cosines.
"""

from functools import cache
from itertools import count as counting

import numpy as np
from scipy.linalg import hadamard

from certify.solvers.arrays import Indices, Signs


def words(length: int, count: int) -> Signs | None:
    """The first `count` words, or None if the cosines would pass 1/2. Negations are used last.

    Until they are, the first coordinate is constant, and leaving it out lowers the cosines.
    """
    t = length.bit_length() - 1
    m, even = t - 1 + t % 2, t % 2 == 0
    terms = next(terms for terms in counting(1) if 2 * length * 2 ** (m * terms) >= count)
    if m < 3 or terms > (m - 1) // 2 + even or 2**terms * (1 if even else 2**0.5) > length**0.5:
        return None
    bases = np.arange(min(-(-count // length), 2 ** (m * terms)))
    digits, (powers, logs, traces) = [bases >> (m * k) & (2**m - 1) for k in range(terms)], _field(m)

    def trace(factors: Indices, inner: int, outer: int) -> Indices:
        """Tr(factor^inner x^outer), for each factor and each x."""
        found = traces[powers[(inner * logs[factors, None] + outer * logs) % len(powers)]]
        return np.asarray(found * (factors[:, None] > 0) * (np.arange(2**m) > 0))

    forms = np.zeros((len(bases), 2**m), np.int64)
    for k, digit in enumerate(digits[even:], 1):
        forms += trace(digit, 1, 2**k + 1)
    if even:
        forms += sum(trace(digits[0], 2**j + 1, 2**j + 1) for j in range(1, (m + 1) // 2))
        forms = np.hstack([forms, forms + trace(digits[0], 1, 1)])
    found = ((1 - 2 * (forms % 2)).astype(np.int8)[:, None] * hadamard(length, dtype=np.int8)).reshape(-1, length)
    return np.vstack([found[:count], -found[: max(count - len(found), 0)]])


@cache
def _field(m: int) -> tuple[Indices, Indices, Indices]:
    """GF(2^m) as bit strings: the powers of a generator, and each element's logarithm and trace."""
    for modulus in range(2**m + 1, 2 ** (m + 1), 2):
        cycle = [1]
        while (following := min(2 * cycle[-1], 2 * cycle[-1] ^ modulus)) != 1:
            cycle.append(following)
        if len(cycle) == 2**m - 1:
            break
    powers, logs = np.array(cycle), np.zeros(2**m, np.int64)
    logs[powers] = np.arange(len(powers))
    traces = np.bitwise_xor.reduce([powers[logs * 2**j % len(powers)] for j in range(m)])
    return powers, logs, traces * (np.arange(2**m) > 0)
