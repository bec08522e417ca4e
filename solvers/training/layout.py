"""Where the kernels find each vector and each listed pair. The longer side of the matrix serves as its rows."""

from itertools import pairwise
from typing import Any

import numpy as np

from certify.solvers.training.engine import Array
from certify.solvers.training.kernels import WIDTH, Listed
from certify.solvers.training.lanes import ROWS


class Layout:
    """Rows, then columns, each padded to whole blocks. The rows are shuffled, so that all threads have like work."""

    def __init__(self, offsets: Any, unlisted: int, parts: int) -> None:
        transposed = offsets.shape[0] < offsets.shape[1]
        self.count, self.size = sorted(offsets.shape, reverse=True)
        self.split, self.room = round_up(self.count, ROWS), round_up(self.size, ROWS)
        shuffled = np.random.default_rng(0).permutation(self.count)
        sides = [shuffled, self.split + np.arange(self.size)]
        self.places = np.concatenate(sides[::-1] if transposed else sides)  # of each vector

        cuts = [*(self.count * part // parts // ROWS * ROWS for part in range(parts)), self.count]
        self.rows = [slice(a, b) for a, b in pairwise(cuts)]
        self.columns = [slice(self.size * part // parts, self.size * (part + 1) // parts) for part in range(parts)]
        pairs = (offsets.T if transposed else offsets).tocoo()
        own = Listed(shuffled[pairs.row], pairs.col, pairs.data + unlisted)
        self.listed = []
        for rows in self.rows:
            inside = (rows.start <= own.rows) & (own.rows < rows.stop)
            self.listed.append(in_panels(own.rows[inside] - rows.start, own.columns[inside], own.signs[inside], WIDTH))


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def in_panels(rows: Array, columns: Array, signs: Array, width: int) -> Listed:
    """Sorted by column // width, and then by row. Sorting all in one key is several times faster than an argsort."""
    panels, places = np.divmod(columns, width)
    height = int(rows.max(initial=0)) + 1
    keys = ((panels.astype(np.int64) * height + rows) * width + places) * 4 + (signs + 1)
    keys.sort()
    rest, places = np.divmod(keys >> 2, width)
    panels, rows = np.divmod(rest, height)
    return Listed(rows.astype(np.uint32), (panels * width + places).astype(np.uint32), (keys & 3).astype(np.int8) - 1)
