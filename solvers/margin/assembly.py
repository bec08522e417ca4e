"""The way back from one block of each class to sparse factors for the whole matrix."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.sparse import block_diag, eye_array, kron

from certify.solvers.arrays import Factors
from certify.solvers.constructions.simplex import simplex
from certify.solvers.margin.blocks import BlockClass

# In a centred simplex all copies meet, and the checker scores each such pair singly: a few seconds' worth.
MOST_MEETING_PAIRS = 3e7


def affords_simplex(block: BlockClass) -> bool:
    return block.copies**2 * math.prod(block.shape) <= MOST_MEETING_PAIRS


def assemble(
    classes: Sequence[BlockClass], shared: Factors, private: Sequence[Factors], centred: Sequence[bool]
) -> Factors:
    """Copy k of a row or column gets its shared vector, then its private vector tensored with a unit vector.

    A class's unit vectors are the corners of a simplex if it is `centred`, and otherwise orthogonal.
    `shared` covers one block of each class, class after class. Classes' private parts are orthogonal.
    """
    spreads = [
        simplex(block.copies) if is_centred else eye_array(block.copies, format="csr")
        for block, is_centred in zip(classes, centred, strict=True)
    ]
    dense, sparse = [], []
    for side in ("rows", "columns"):
        members = [getattr(block, side) for block in classes]
        starts = np.cumsum([0] + [copies.shape[1] for copies in members])
        places = [np.tile(np.arange(*starts[c : c + 2]), len(copies)) for c, copies in enumerate(members)]
        order = np.argsort(np.concatenate([copies.ravel() for copies in members]))
        parts = [kron(spread, getattr(own, side), "coo") for own, spread in zip(private, spreads, strict=True)]
        dense.append(getattr(shared, side)[np.concatenate(places)[order]])
        sparse.append(block_diag(parts, "csr", dtype=np.float64)[order])
    return Factors(dense[0], dense[1], sparse[0], sparse[1])
