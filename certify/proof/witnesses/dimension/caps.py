"""Disjoint caps around the queries must fit on the sphere, which bounds the margin in a given dimension."""

import math
from dataclasses import dataclass
from fractions import Fraction

from certify.proof.arrays import require
from certify.proof.witnesses.dimension.packing import Volume

TERMS = 160  # of the series for a cap: within 1e-15 up to m = 0.9


PI_ABOVE = Fraction(math.nextafter(math.pi, 4))


@dataclass(frozen=True, eq=False)
class Caps(Volume):
    """The M vectors that `Volume` counts are the centres of disjoint caps of angle asin m on the sphere. For d >= 2,

        M * integral of sin^(d-2) over [0, asin m]  <=  integral of sin^(d-2) over [0, pi].

    The left integral is the sum over k of C(2k, k) 4^-k m^(d-1+2k) / (d-1+2k), so every partial sum is below it.
    The right one is Wallis's: 2 or pi, times a rational.
    """

    kind = "caps"
    argument = "Different rows, or columns, are centres of disjoint caps, and a sphere has room for only so many."

    @staticmethod
    def is_full(count: int, dim: int, margin: Fraction) -> bool:
        require(dim >= 2, "caps need a dimension from 2")
        sphere = (2 if dim % 2 else PI_ABOVE) * math.prod(Fraction(k - 1, k) for k in range(dim - 2, 1, -2))
        needed, total, term = sphere / (count * margin ** (dim - 1)), Fraction(0), Fraction(1)
        for k in range(TERMS):
            total += term / (dim - 1 + 2 * k)
            if total >= needed:
                return True
            term *= margin**2 * Fraction(2 * k + 1, 2 * k + 2)
        return False
