"""The margin SDP of a matrix with repeated blocks, at the size of one block of each class.

Some optimum is alike on equal blocks: each vector is a shared part, the same in all k copies, and
a private part tensored with the corners of a simplex. If c is the product of two vectors' shared parts
and d that of their private parts, they score

    c + d   in the same block,        c - d / (k - 1)   in two different ones.

So the ADMM runs on the c of all classes, with each repeated class's d along the diagonal after them.
Its weights are those of whole classes, and only the projection knows k: convergence does not depend on it.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from certify.solvers.arrays import Factors, Floats, Indices, Mask, Reals, Sparse, signs_of
from certify.solvers.margin.admm import Admm, Aim
from certify.solvers.margin.assembly import affords_simplex, assemble
from certify.solvers.margin.blocks import BlockClass
from certify.solvers.margin.constraints import RELAXATION, Entrywise
from certify.solvers.margin.driver import converge
from certify.solvers.margin.proposal import BlockMultipliers, Proposal
from certify.solvers.margin.repair import Scaling, made_up, scaling

# Orthogonal copies, which are sparser, lose up to 2 / k of the margin. They may use a quarter of the gap.
ORTHOGONAL_FROM = 8
LEAST_DEMAND = 0.1  # under a free threshold; a repeated block has mostly negatives, and so a demand near 2


def folded_shape(classes: Sequence[BlockClass]) -> tuple[int, int]:
    height, width = np.sum([np.multiply(block.shape, min(block.copies, 2)) for block in classes], axis=0)
    return int(height), int(width)


def solve(positives: Sparse, classes: Sequence[BlockClass], gap: float) -> Iterator[Proposal]:
    return converge(Blocks(positives, Folded(positives, classes), classes, centred_classes(classes, gap)), gap)


def centred_classes(classes: Sequence[BlockClass], gap: float) -> Mask:
    return np.array([1 < block.copies < ORTHOGONAL_FROM / gap and affords_simplex(block) for block in classes])


class Folded:
    """The constraints on c and d. Two places in a repeated class have a wedge in the (c, d) plane."""

    def __init__(self, positives: Sparse, classes: Sequence[BlockClass]) -> None:
        copies = np.array([block.copies for block in classes], dtype=np.float64)
        heights, widths = np.array([block.shape for block in classes]).T
        self.row_class, self.column_class = (np.repeat(np.arange(len(classes)), n) for n in (heights, widths))
        self.row_copies, self.column_copies = self.copies = copies[self.row_class], copies[self.column_class]
        height, width = len(self.row_class), len(self.column_class)
        rows, columns = np.flatnonzero(self.row_copies > 1), np.flatnonzero(self.column_copies > 1)
        self.owners = (np.r_[np.arange(height), rows], np.r_[np.arange(width), columns])

        j, i = np.nonzero(self.row_class[rows, None] == self.column_class[columns])
        self.shared, self.beside = np.s_[:height, :width], np.s_[:height, width:]
        self.c, self.d = (rows[j], columns[i]), (height + j, width + i)  # where the wedges' c and d stand
        self.slope = 1 / (self.row_copies[rows[j]] - 1)

        first = positives[np.concatenate([block.rows[0] for block in classes])]
        first = first[:, np.concatenate([block.columns[0] for block in classes])]
        # Entries off the diagonal blocks are free, and stay zero.
        signs = np.zeros(folded_shape(classes), dtype=np.int8)
        signs[self.shared] = signs_of(first)
        self.plain, self.sign = Entrywise(signs), signs[self.c].astype(np.float64)
        private = (self.sign + 1) / (1 + self.slope)
        self.apexes = (self.sign - private, private)

    def shifted(self, down: Floats, across: Floats) -> Self:
        """Only the rows of c have thresholds."""
        moved = copy(self)
        moved.plain = self.plain.shifted(down, across)
        return moved

    def wedge_multipliers(self, z: Reals) -> tuple[Floats, Floats]:
        """The x, y >= 0 that bring z + x s (1, 1) + y (-1, slope) into the wedge by the shortest way."""
        c, d, s, slope = z[self.c], z[self.d], self.sign, self.slope
        own, cross = -s * (c + d), c - slope * d  # the two violations
        overlap, square = s * (slope - 1), 1 + slope**2
        x = np.maximum((square * own - overlap * cross) / (2 * square - overlap**2), 0.0)
        y = np.maximum((cross - overlap * x) / square, 0.0)
        return np.maximum((own - overlap * y) / 2, 0.0), y

    def reflect(self, z: Reals, a: Reals, b: Reals, t: float, M: Reals) -> None:
        self.plain.reflect(z, a, b, t, M)
        M[self.beside], down = 0, self.plain.thresholds[0]
        for (j, i), apex, normal in self._wedges(z):
            M[j, i] = a[j] * b[i] * (apex + down[j]) + t * (z[j, i] + 2 * normal)

    def advance(self, Z: Reals, a: Reals, b: Reals, t: float, z: Reals, change: Reals) -> None:
        wedges = [(place, apex, normal, z[place]) for place, apex, normal in self._wedges(z)]
        self.plain.advance(Z, a, b, t, z, change)
        z[self.beside] = change[self.beside] = 0
        for (j, i), apex, normal, old in wedges:
            step = RELAXATION * ((Z[j, i] - a[j] * b[i] * (apex + self.plain.thresholds[0][j])) / t - old - normal)
            change[j, i], z[j, i] = step, old + step

    def multipliers(self, z: Reals) -> tuple[Reals, Reals]:
        B, gains = self.plain.multipliers(z)
        for place, apex, normal in self._wedges(z):
            B[place], gains[place] = normal, normal * apex
        return B, gains

    def _wedges(self, z: Reals) -> Iterator[tuple[tuple[Indices, Indices], Floats, Floats]]:
        """For the c and then for the d: where they stand, their apex, and P(z) - z."""
        x, y = self.wedge_multipliers(z)
        return zip((self.c, self.d), self.apexes, (x * self.sign - y, x * self.sign + y * self.slope), strict=True)


@dataclass(frozen=True, eq=False)
class Blocks:
    positives: Sparse
    folded: Folded
    classes: Sequence[BlockClass]
    centred: Mask  # for each class, whether its copies form a simplex and are not just orthogonal

    def start(self, aim: Aim) -> Admm:
        return self._run(aim, Entrywise(self.folded.plain.signs[self.folded.shared]).degree_logs())

    def primal(self, admm: Admm, gap: float) -> Proposal:
        """`repair.py`, where a repeated column halves its room between a shared coordinate and a private one.

        The shared one lowers c until two different blocks are far enough apart, and a negative within a block too.
        The private one then raises d for a positive, by at most the greater of 1 - (c + d) and 2 - (1 + slope) d.
        """
        folded, Z, (left, right) = self.folded, admm.scores, admm.factors
        (height, width), (j, i), positive = Z[folded.shared].shape, folded.c, folded.sign > 0
        c, d, slope = Z[folded.c], Z[folded.d], self._slope
        owners = np.r_[folded.owners[1], folded.owners[1][width:]]
        prices = np.minimum(folded.column_copies[owners], 2)
        # The last columns hold the second demand, which no threshold moves. It is scaled to that of a positive.
        down = folded.plain.thresholds[0][:height]
        second = np.maximum(1 + down[j], LEAST_DEMAND) / 2
        prices[Z.shape[1] :] /= second.min(initial=1.0) ** 2

        signs, scores = (np.zeros((height, len(owners)), kind) for kind in (np.int8, Z.dtype))
        signs[:, :width], scores[:, :width] = folded.plain.signs[folded.shared], Z[folded.shared]
        signs[j, i], scores[j, i] = -1, c + self._worst_negative(d)
        for place, score in ((folded.d[1], c + d), (folded.d[1] + Z.shape[1] - width, (1 + slope) * d * second)):
            signs[j, place], scores[j, place] = positive, score

        pairs = Entrywise(signs).shifted(down, np.zeros(len(owners)))
        scales = scaling(admm, gap, pairs, scores, owners, prices)
        return Proposal().with_lower(1 / scales.norm, lambda: self._factors(left, right, scales))

    def dual(self, admm: Admm) -> Proposal:
        folded, (upper, B) = self.folded, admm.dual()
        x, y = folded.wedge_multipliers(-B)
        same_class = folded.row_class[:, None] == folded.column_class
        within = np.where(same_class, B[folded.shared], 0.0)
        between = (B[folded.shared] - within) / np.sqrt(np.outer(folded.row_copies, folded.column_copies))
        within[folded.c], between[folded.c] = x * folded.sign, -y * folded.slope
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

    def core(self, admm: Admm, aim: Aim) -> "tuple[Blocks, Admm]":
        """Repeated blocks stay whole."""
        old = self.folded
        rows, columns = (
            side.in_core(admm.aim.floor) | (copies > 1)
            for side, copies in ((admm.rows, old.row_copies), (admm.columns, old.column_copies))
        )
        parts = [
            BlockClass(block.rows[:, rows[old.row_class == c]], block.columns[:, columns[old.column_class == c]])
            for c, block in enumerate(self.classes)
        ]
        left = [any(block.shape) for block in parts]
        classes = list(compress(parts, left))
        core = replace(self, folded=Folded(self.positives, classes), classes=classes, centred=self.centred[left])
        run = core._run(aim, (admm.rows.logs[rows], admm.columns.logs[columns]))
        run.take_over(admm, admm.z[np.ix_(rows[old.owners[0]], columns[old.owners[1]])])
        run.carried[:] = self._carried(admm, rows)
        return core, run

    def _run(self, aim: Aim, logs: tuple[Floats, Floats]) -> Admm:
        return Admm(self.folded, aim, logs)

    def _carried(self, admm: Admm, rows: Mask) -> Floats:
        return admm.carried

    @property
    def _slope(self) -> Floats:
        """Of the copies as they will be placed."""
        return np.asarray(self.folded.slope * self.centred[self.folded.row_class[self.folded.c[0]]])

    def _worst_negative(self, d: Reals) -> Floats:
        """The most that d adds to a negative's score: across two blocks, or within one."""
        across = -self._slope * d
        return np.where(self.folded.sign > 0, across, np.maximum(d, across))

    def _factors(self, left: Reals, right: Reals, scales: Scaling) -> Factors:
        folded, (row_owners, column_owners) = self.folded, self.folded.owners
        U, V = scales.of(left, right, folded.owners)
        spare = (scales.spare / np.minimum(folded.column_copies, 2))[column_owners]
        scores, signs = U @ V.T, folded.plain.signs
        scores -= folded.plain.thresholds[0][:, None]
        gains, c, d = signs * np.maximum(1 - signs * scores, 0.0), scores[folded.c], scores[folded.d]
        lowered = np.minimum(c, -1 - self._worst_negative(d))
        gains[folded.c], gains[folded.d] = lowered - c, (folded.sign > 0) * np.maximum(1 - lowered - d, 0)

        def part(rows: Indices, columns: Indices) -> Factors:
            own = gains[np.ix_(rows, columns)]
            return made_up(U[rows], V[columns], spare[columns], lambda tile, _: own[tile])

        height, width = len(folded.row_class), len(folded.column_class)
        row_class, column_class = folded.row_class[row_owners[height:]], folded.column_class[column_owners[width:]]
        private = [
            part(height + np.flatnonzero(row_class == k), width + np.flatnonzero(column_class == k))
            if block.copies > 1
            else Factors(np.zeros((block.shape[0], 0)), np.zeros((block.shape[1], 0)))
            for k, block in enumerate(self.classes)
        ]
        return assemble(self.classes, part(np.arange(height), np.arange(width)), private, list(self.centred))
