"""What the ADMM asks of its large arrays beyond slices and sums: here on the CPU, and in `gpu/sdp.py` on a GPU.

Only scipy has an eigensolver in float32. Its BLAS has other threads than numpy's, and each set spins while the other
works, which makes a step three times slower. So every large product goes through scipy too.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import get_blas_funcs, lapack

from certify.solvers.arrays import Floats, Reals, Signs
from certify.solvers.compiled import kernel
from certify.solvers.margin.constraints import Constraints
from certify.solvers.margin.costs import Shape

DeviceArray: TypeAlias = Any  # an array where the arithmetic keeps it


class Arithmetic:
    speed = 1.0  # as a multiple of the CPU's, for the matrix that it was chosen for
    used = False  # whether a run has put its arrays on a device

    def bind(self, constraints: Constraints) -> Constraints:
        """The same constraints, on held arrays."""
        return constraints

    def zeros(self, shape: tuple[int, ...], kind: type[np.floating[Any]]) -> DeviceArray:
        return np.zeros(shape, kind)

    def put(self, array: Reals, like: DeviceArray) -> DeviceArray:
        return array.astype(like.dtype, copy=False)

    def hold(self, signs: Signs) -> DeviceArray:
        return signs

    def get(self, array: DeviceArray) -> Reals:
        return np.asarray(array)

    def product(self, left: DeviceArray, right: DeviceArray, out: DeviceArray = None) -> DeviceArray:
        """In rows. BLAS stores by columns, so it multiplies the transposes."""
        if left.shape[1] == 0 or right.shape[1] == 0:
            return np.matmul(left, right, out=out)
        (a, turn_a), (b, turn_b) = _by_columns(right.T), _by_columns(left.T)
        into = {} if out is None else {"c": out.T, "overwrite_c": True}
        return get_blas_funcs("gemm", (a,))(1.0, a, b, trans_a=turn_a, trans_b=turn_b, **into).T

    def times(self, matrix: DeviceArray, vector: DeviceArray, out: DeviceArray = None) -> DeviceArray:
        a, turn = _by_columns(matrix)
        into = {} if out is None else {"y": out, "overwrite_y": True}
        return get_blas_funcs("gemv", (a,))(1.0, a, vector, trans=turn, **into)

    def square(self, vector: DeviceArray) -> float:
        return float(get_blas_funcs("dot", (vector,))(vector, vector))

    def squares(self, vectors: DeviceArray) -> Reals:
        """The squared length of each row."""
        return np.asarray(np.einsum("ij,ij->i", vectors, vectors))

    def eigen(self, tall: DeviceArray, vectors: bool = True) -> tuple[Reals, DeviceArray]:
        """The rising eigenvalues of the Gram matrix of its columns, and their vectors."""
        a, turn = _by_columns(tall.T)
        gram = get_blas_funcs("syrk", (a,))(1.0, a, trans=turn, lower=True)
        solver = lapack.ssyevd if a.dtype == np.float32 else lapack.dsyevd
        work = 2 * (len(gram) + 32) ** 2  # without vectors, the default is too little to reduce it in blocks
        values, basis, failed = solver(gram, compute_v=vectors, lower=True, lwork=work, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("the eigenvalues did not converge")
        return values, basis

    def subtract_outer(self, matrix: DeviceArray, left: DeviceArray, right: DeviceArray) -> None:
        _subtract_outer(matrix, left, right)

    def record(self, new: DeviceArray, last: DeviceArray, change: DeviceArray) -> None:
        """change = new - last, and then last = new."""
        _record(new, last, change)

    def move_and_weigh(
        self,
        signs: DeviceArray,
        z: DeviceArray,
        a: DeviceArray,
        b: DeviceArray,
        down: DeviceArray,
        across: DeviceArray,
        by_column: bool,
    ) -> Floats:
        """Takes (down[j] + across[i]) a[j] b[i] from z, as a free threshold does.

        Returns the excess of the multipliers, their slope and their mass, in each row or in each column.
        """
        sums = np.empty((3, len(a))), np.empty((3, len(b)))
        _move_and_weigh(signs, z, a, b, down, across, by_column, *sums)
        return sums[by_column]


HOST = Arithmetic()
# Says where the ADMM of a matrix of some shape should run. Asking may open a GPU.
Placement: TypeAlias = Callable[[Shape], Arithmetic]


def on_host(shape: Shape) -> Arithmetic:
    return HOST


def _by_columns(matrix: Reals) -> tuple[Reals, bool]:
    """The matrix or its transpose, whichever needs no copy, and whether it is the transpose."""
    return (matrix, False) if matrix.flags.f_contiguous else (matrix.T, True)


@kernel
def _subtract_outer(matrix: Reals, left: Reals, right: Reals) -> None:
    for j in range(len(left)):
        for i in range(len(right)):
            matrix[j, i] -= left[j] * right[i]


@kernel
def _record(new: Reals, last: Reals, change: Reals) -> None:
    for k in range(len(new)):
        change[k] = new[k] - last[k]
        last[k] = new[k]


@kernel
def _move_and_weigh(
    signs: Signs,
    z: Reals,
    a: Reals,
    b: Reals,
    down: Reals,
    across: Reals,
    by_column: bool,
    rows: Floats,
    columns: Floats,
) -> None:
    zero = a[0] - a[0]
    excesses, slopes, masses = columns[0], columns[1], columns[2]
    for i in range(len(b)):
        excesses[i] = slopes[i] = masses[i] = 0.0
    for j in range(len(a)):
        excess = slope = mass = zero
        for i in range(len(b)):
            z[j, i] -= (down[j] + across[i]) * a[j] * b[i]
        if by_column:
            for i in range(len(b)):
                weight = a[j] * b[i] if z[j, i] * signs[j, i] < 0 else zero
                excesses[i] -= weight * z[j, i]
                slopes[i] += weight * weight
                masses[i] += weight * abs(z[j, i])
        else:
            for i in range(len(b)):
                weight = a[j] * b[i] if z[j, i] * signs[j, i] < 0 else zero
                excess -= weight * z[j, i]
                slope += weight * weight
                mass += weight * abs(z[j, i])
        rows[0, j], rows[1, j], rows[2, j] = excess, slope, mass
