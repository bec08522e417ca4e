"""The regular simplex, in sparse coordinates."""

import numpy as np
from scipy.sparse import csr_array

from certify.solvers.arrays import Sparse


def simplex(count: int) -> Sparse:
    """Unit vectors along e_k - 1 / count, in the Haar basis: count - 1 coordinates, about log2(count) nonzero.

    Coordinate m - 1 belongs to the interval that is halved at m. It is constant on each half, sums to
    zero and has length 1.
    """
    vertex = np.arange(count)
    low, high = np.zeros(count, dtype=np.int64), np.full(count, count)
    rows, columns, values = [], [], []
    while (open_ := high - low > 1).any():
        vertex, low, high = vertex[open_], low[open_], high[open_]
        middle = (low + high) // 2
        first = vertex < middle
        own, other = (np.where(first, middle - low, high - middle), np.where(first, high - middle, middle - low))
        rows.append(vertex)
        columns.append(middle - 1)
        values.append(np.where(first, 1, -1) * np.sqrt(other / (own * (high - low))))
        low, high = np.where(first, low, middle), np.where(first, middle, high)
    entries = (np.concatenate(values) / np.sqrt(1 - 1 / count), (np.concatenate(rows), np.concatenate(columns)))
    return csr_array(entries, shape=(count, count - 1))
