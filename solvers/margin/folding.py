"""The margin SDP of a matrix with repeated blocks, at the size of one block of each class.

Some optimum is alike on equal blocks: each vector is a shared part, the same in all k copies, and
a private part tensored with the corners of a simplex. If c is the product of two vectors' shared parts
and d that of their private parts, they score

    c + d   in the same block,        c - d / (k - 1)   in two different ones.

So the ADMM runs on the c of all classes, with each repeated class's d along the diagonal after them.
Its weights are those of whole classes, and only the projection knows k: convergence does not depend on it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from certify.solvers.arrays import Factors, Floats, Mask, Reals, Sparse, signs_of
from certify.solvers.margin.admm import Admm
from certify.solvers.margin.assembly import affords_simplex, assemble
from certify.solvers.margin.blocks import BlockClass
from certify.solvers.margin.constraints import RELAXATION
from certify.solvers.margin.driver import converge
from certify.solvers.margin.proposal import BlockMultipliers, Proposal

# Orthogonal copies, which are sparser, lose up to 2 / k of the margin. They may use a quarter of the gap.
ORTHOGONAL_FROM = 8


def folded_shape(classes: Sequence[BlockClass]) -> tuple[int, int]:
    height, width = np.sum([np.multiply(block.shape, min(block.copies, 2)) for block in classes], axis=0)
    return int(height), int(width)


def solve(positives: Sparse, classes: Sequence[BlockClass], gap: float) -> Iterator[Proposal]:
    centred = [1 < block.copies < ORTHOGONAL_FROM / gap and affords_simplex(block) for block in classes]
    return converge(Blocks(Folded(positives, classes), classes, np.array(centred)), gap)


class Folded:
    """The constraints on c and d. Two places in a repeated class have a wedge in the (c, d) plane."""

    def __init__(self, positives: Sparse, classes: Sequence[BlockClass]) -> None:
        copies = np.array([block.copies for block in classes], dtype=np.float64)
        heights, widths = np.array([block.shape for block in classes]).T
        self.row_class, self.column_class = (np.repeat(np.arange(len(classes)), n) for n in (heights, widths))
        self.row_copies, self.column_copies = copies[self.row_class], copies[self.column_class]
        height, width = len(self.row_class), len(self.column_class)
        rows, columns = np.flatnonzero(self.row_copies > 1), np.flatnonzero(self.column_copies > 1)
        self.owners = (np.r_[np.arange(height), rows], np.r_[np.arange(width), columns])

        j, i = np.nonzero(self.row_class[rows, None] == self.column_class[columns])
        self.shared = np.s_[:height, :width]
        self.c, self.d = (rows[j], columns[i]), (height + j, width + i)  # where the wedges' c and d stand
        self.slope = 1 / (self.row_copies[rows[j]] - 1)

        first = positives[np.concatenate([block.rows[0] for block in classes])]
        first = first[:, np.concatenate([block.columns[0] for block in classes])]
        self.signs = np.zeros(folded_shape(classes))
        self.signs[self.shared] = signs_of(first)
        self.apex = self.signs.copy()
        self.apex[self.d] = (self.signs[self.c] + 1) / (1 + self.slope)
        self.apex[self.c] -= self.apex[self.d]

    def wedge_multipliers(self, z: Floats) -> tuple[Floats, Floats]:
        """The x, y >= 0 that bring z + x s (1, 1) + y (-1, slope) into the wedge by the shortest way."""
        c, d, s, slope = z[self.c], z[self.d], self.signs[self.c], self.slope
        own, cross = -s * (c + d), c - slope * d  # the two violations
        overlap, square = s * (slope - 1), 1 + slope**2
        x = np.maximum((square * own - overlap * cross) / (2 * square - overlap**2), 0.0)
        y = np.maximum((cross - overlap * x) / square, 0.0)
        return np.maximum((own - overlap * y) / 2, 0.0), y

    def reflect(self, z: Floats, a: Floats, b: Floats, t: float, M: Floats) -> None:
        M[:] = np.outer(a, b) * self.apex + t * (z + 2 * self._normal(z))

    def advance(self, Z: Floats, a: Floats, b: Floats, t: float, z: Floats, change: Reals) -> None:
        step = RELAXATION * ((Z - np.outer(a, b) * self.apex) / t - z - self._normal(z))
        change[:] = step
        z += step

    def multipliers(self, z: Floats) -> tuple[Floats, Floats]:
        B = self._normal(z)
        return B, B * self.apex

    def _normal(self, z: Floats) -> Floats:
        """P(z) - z. Entries off the diagonal blocks are free, and stay zero."""
        B = self.signs * np.maximum(-self.signs * z, 0.0)
        x, y = self.wedge_multipliers(z)
        B[self.c], B[self.d] = x * self.signs[self.c] - y, x * self.signs[self.c] + y * self.slope
        return B


@dataclass(frozen=True, eq=False)
class Blocks:
    folded: Folded
    classes: Sequence[BlockClass]
    centred: Mask  # for each class, whether its copies form a simplex and are not just orthogonal

    def start(self, floor: float) -> Admm:
        return Admm(self.folded, floor)

    def primal(self, admm: Admm, gap: float) -> Proposal:
        folded = self.folded
        U, V = admm.left / admm.a[:, None], admm.right / admm.b[:, None]
        rows, columns = admm.rows.norms[admm.rows.owners], admm.columns.norms[admm.columns.owners]
        cosines = U @ V.T / np.sqrt(np.outer(rows, columns) + 1e-300)
        c, d = cosines[folded.c], cosines[folded.d]
        across = c - d * folded.slope * self.centred[folded.row_class[folded.c[0]]]
        cosines[folded.c] += d
        lower = min((folded.signs * cosines)[folded.shared].min(), -across.max(initial=-1))
        return Proposal().with_lower(float(lower), lambda: self._factors(U, V))

    def dual(self, admm: Admm) -> Proposal:
        folded, (upper, B) = self.folded, admm.dual()
        x, y = folded.wedge_multipliers(admm.z)
        same_class = folded.row_class[:, None] == folded.column_class
        within = np.where(same_class, B[folded.shared], 0.0)
        between = (B[folded.shared] - within) / np.sqrt(np.outer(folded.row_copies, folded.column_copies))
        within[folded.c], between[folded.c] = x * folded.signs[folded.c], -y * folded.slope
        multipliers = BlockMultipliers(
            rows=np.concatenate([block.rows.ravel() for block in self.classes]),
            columns=np.concatenate([block.columns.ravel() for block in self.classes]),
            row_weights=np.sqrt(admm.rows.weights / folded.row_copies),
            column_weights=np.sqrt(admm.columns.weights / folded.column_copies),
            values=within,
            between=between,
            classes=np.array([(block.copies, *block.shape) for block in self.classes]),
        )
        return Proposal().with_upper(upper, lambda: multipliers)

    def core(self, admm: Admm, floor: float) -> "tuple[Blocks, Admm]":
        """The folded problem is small already, so only the floor changes."""
        run = Admm(self.folded, floor, (admm.rows.logs, admm.columns.logs))
        run.take_over(admm, admm.z)
        return self, run

    def _factors(self, U: Floats, V: Floats) -> Factors:
        folded = self.folded
        height, width = len(folded.row_class), len(folded.column_class)
        row_class, column_class = folded.row_class[folded.owners[0]], folded.column_class[folded.owners[1]]
        private = [
            _thin(U[height:][row_class[height:] == c], V[width:][column_class[width:] == c])
            if block.copies > 1
            else Factors(np.zeros((block.shape[0], 0)), np.zeros((block.shape[1], 0)))
            for c, block in enumerate(self.classes)
        ]
        return assemble(self.classes, _thin(U[:height], V[:width]), private, list(self.centred))


def _thin(rows: Floats, columns: Floats) -> Factors:
    """The same inner products, in no more coordinates than they need."""
    left, singular, _ = np.linalg.svd(np.vstack([rows, columns]), full_matrices=False)
    vectors = (left * singular)[:, singular > 1e-7 * singular.max(initial=0)]
    return Factors(vectors[: len(rows)], vectors[len(rows) :])
