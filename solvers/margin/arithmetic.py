"""What the ADMM asks of its large arrays beyond slices and sums: here on the CPU, and in `gpu/sdp.py` on a GPU.

Only scipy has an eigensolver in float32. Its BLAS has other threads than numpy's, and each set spins while the other
works, which makes a step three times slower. So every large product goes through scipy too.
"""

from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import get_blas_funcs, lapack

from certify.solvers.arrays import Reals
from certify.solvers.compiled import kernel
from certify.solvers.margin.constraints import Constraints

Held: TypeAlias = Any  # an array where the arithmetic keeps it


class Arithmetic:
    speed = 1.0  # as a multiple of a CPU's

    def suited_to(self, side: int) -> "Arithmetic":
        """For a matrix with this shorter side."""
        return self

    def bind(self, constraints: Constraints) -> Constraints:
        """The same constraints, on held arrays."""
        return constraints

    def zeros(self, shape: tuple[int, ...], kind: type[np.floating[Any]]) -> Held:
        return np.zeros(shape, kind)

    def put(self, array: Reals, like: Held) -> Held:
        return array.astype(like.dtype, copy=False)

    def get(self, array: Held) -> Reals:
        return np.asarray(array)

    def product(self, left: Held, right: Held, out: Held = None) -> Held:
        """In rows. BLAS stores by columns, so it multiplies the transposes."""
        if left.shape[1] == 0 or right.shape[1] == 0:
            return np.matmul(left, right, out=out)
        (a, turn_a), (b, turn_b) = _by_columns(right.T), _by_columns(left.T)
        into = {} if out is None else {"c": out.T, "overwrite_c": True}
        return get_blas_funcs("gemm", (a,))(1.0, a, b, trans_a=turn_a, trans_b=turn_b, **into).T

    def times(self, matrix: Held, vector: Held, out: Held = None) -> Held:
        a, turn = _by_columns(matrix)
        into = {} if out is None else {"y": out, "overwrite_y": True}
        return get_blas_funcs("gemv", (a,))(1.0, a, vector, trans=turn, **into)

    def square(self, vector: Held) -> float:
        return float(get_blas_funcs("dot", (vector,))(vector, vector))

    def squares(self, vectors: Held) -> Reals:
        """The squared length of each row."""
        return np.asarray(np.einsum("ij,ij->i", vectors, vectors))

    def eigen(self, tall: Held, vectors: bool = True) -> tuple[Reals, Held]:
        """The rising eigenvalues of the Gram matrix of its columns, and their vectors."""
        a, turn = _by_columns(tall.T)
        gram = get_blas_funcs("syrk", (a,))(1.0, a, trans=turn, lower=True)
        solver = lapack.ssyevd if a.dtype == np.float32 else lapack.dsyevd
        values, basis, failed = solver(gram, compute_v=vectors, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("the eigenvalues did not converge")
        return values, basis

    def subtract_outer(self, matrix: Held, left: Held, right: Held) -> None:
        _subtract_outer(matrix, left, right)

    def record(self, new: Held, last: Held, change: Held) -> None:
        """change = new - last, and then last = new."""
        _record(new, last, change)


HOST = Arithmetic()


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
