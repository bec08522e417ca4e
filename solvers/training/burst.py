"""Whole steps in one kernel, which every thread runs on its own part of the rows.

Under a free threshold the passes see one more coordinate, in which each query holds its threshold and each document
-1. The pull on it is then what Newton's step needs. It is zero while the vectors move.
"""

from typing import NamedTuple

import numpy as np

from certify.solvers.arrays import Floats, Reals
from certify.solvers.compiled import inner, kernel
from certify.solvers.training.annealing import FLOOR, LEAST_WEIGHT
from certify.solvers.training.barrier import meet
from certify.solvers.training.engine import Array
from certify.solvers.training.kernels import Listed, Side, move, weigh_all, weigh_listed

# A listed pair is left out of a step if it weighs less than this share of the floor.
NEGLIGIBLE = 0.03
# The columns of `totals`, which has a row for each thread.
WEIGHT, BALANCE, NEXT_LISTED, SOFT_MAXIMUM, SHIFT, ROW_FLOOR, STEPS = range(7)


class Share(NamedTuple):
    """One side of the matrix, and those of its vectors that a thread moves."""

    whole: Side  # with the sums of all threads
    own: Side  # what this thread's pass reads and adds to
    vectors: Reals
    masses: Reals
    thresholds: Reals  # the further coordinate under a free threshold
    anchors: Reals  # and what it was when the list was made, or else before the last step
    start: int
    stop: int
    length: int  # of the side
    queries: bool


class Rule(NamedTuple):
    place: int  # the coordinate of the thresholds, or -1 at threshold zero
    per_query: bool
    soft: float  # the step across the stiff axis
    turning: int  # the steps after which that axis is updated


@kernel
def steps(
    part: int,
    shares: tuple[Share, Share],
    listed: Listed,
    columns: tuple[int, int],
    betas: Floats,
    momenta: Floats,
    rule: Rule,
    totals: Floats,
    axes: Reals,
    arrivals: Array,
    room: Reals,
    tile_pulls: Reals,
) -> None:
    """Takes a step for each beta: on all pairs in the range `columns`, or on the list alone if that range is empty.

    A range that ends before the last column only adds up its pairs, and the next call goes on from there.
    """
    (start, stop), (rows, cols), own, parts = columns, shares, totals[part], len(totals)
    for step in range(len(betas)):
        beta, shift = betas[step], -betas[step] * own[SOFT_MAXIMUM]
        if start == 0:
            own[WEIGHT] = own[NEXT_LISTED] = 0
        if stop:
            first = int(own[NEXT_LISTED])
            own[NEXT_LISTED], weight = weigh_all(
                rows.own, cols.own, listed, first, start, stop, beta, shift, room, tile_pulls
            )
        else:
            weight = weigh_listed(rows.own, cols.own, listed, beta, shift, NEGLIGIBLE * own[ROW_FLOOR], room)
        own[WEIGHT] += weight
        if 0 < stop < cols.length:
            return
        if rule.place >= 0:
            own[BALANCE] = _balance(rows, rule.place) if rows.queries else _balance(cols, rule.place)
        meet(arrivals, (2 * step + 1) * parts)

        weight = balance = 0.0
        for other in range(parts):
            weight, balance = weight + totals[other, WEIGHT], balance + totals[other, BALANCE]
        floor = FLOOR * max(weight, 1.0)
        for share in shares:
            if rule.place >= 0:
                _move_thresholds(share, rule, beta, floor, balance / (weight + floor), stop > 0)
            pace = (floor / share.length, beta, rule.soft, momenta[step])
            move(share.whole, share.vectors, share.masses, share.start, share.stop, axes[part], *pace)
            for v in range(share.start, share.stop if rule.place >= 0 else 0):
                share.whole.vectors[v, rule.place] = share.thresholds[v]
        meet(arrivals, (2 * step + 2) * parts)

        if part == 0 and int(own[STEPS]) % rule.turning == 0:
            _turn_axis(axes)
        own[SOFT_MAXIMUM] = min(own[SOFT_MAXIMUM] + np.log(max(weight, LEAST_WEIGHT)) / beta, 0.0)
        own[SHIFT], own[ROW_FLOOR], own[STEPS] = shift, floor / rows.length, own[STEPS] + 1


@inner
def _balance(queries: Share, place: int) -> float:
    """Returns the pull on all thresholds from this thread's pairs."""
    balance = 0.0
    for v in range(min(len(queries.own.masses), queries.length)):
        balance += queries.own.pulls[v, place]
    return balance


@inner
def _move_thresholds(share: Share, rule: Rule, beta: float, floor: float, common: float, dense: bool) -> None:
    """Takes Newton's step, and clears the further coordinate. A global threshold moves by `common` over beta."""
    side = share.whole
    for v in range(share.start, share.stop):
        pull, mass = 0.0, floor / share.length
        for summed in range(v, len(side.pulls), len(share.vectors)):
            pull, mass = pull + side.pulls[summed, rule.place], mass + side.masses[summed]
            side.pulls[summed, rule.place] = 0
        side.vectors[v, rule.place] = 0
        if dense:
            share.anchors[v] = share.thresholds[v]
        if share.queries:
            share.thresholds[v] -= (pull / mass if rule.per_query else common) / beta


@inner
def _turn_axis(axes: Reals) -> None:
    """Ends a step of the power method, whose sums each thread has in the second of its rows."""
    square = 0.0
    for c in range(axes.shape[2]):
        for part in range(1, len(axes)):
            axes[0, 1, c] += axes[part, 1, c]
        square += axes[0, 1, c] ** 2
    for c in range(axes.shape[2]):
        entry = axes[0, 1, c] / np.sqrt(square)
        for part in range(len(axes)):
            axes[part, 0, c], axes[part, 1, c] = entry, 0
