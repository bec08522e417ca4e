"""Lowers a matrix's singular values by t, through the eigenvectors of its Gram matrix."""

import math

import numpy as np

from certify.solvers.margin.arithmetic import Arithmetic, DeviceArray

# The power method gets these steps to settle within this angle. If it needs more, the top value does not stand out.
POWER_STEPS, SETTLED = 10, 2e-6


class Shrinkage:
    """The Gram matrix squares the range of the singular values, which float32 cannot afford.

    But in a sparse matrix most of that range lies between the first, which is the bias, and the second. So with
    `deflating`, the first is found by the power method from the last call's vector, and taken out beforehand.
    """

    def __init__(self, arithmetic: Arithmetic, deflating: bool) -> None:
        self._arithmetic, self._deflating = arithmetic, deflating
        self._top: DeviceArray = None

    def __call__(self, M: DeviceArray, t: float) -> tuple[DeviceArray, DeviceArray]:
        """Overwrites M with the result, and returns its balanced factors."""
        on, tall = self._arithmetic, M.shape[0] >= M.shape[1]
        A = M if tall else M.T
        if (image := self._image_of_top(A, t) if self._deflating else None) is not None:
            on.subtract_outer(M, *((image, self._top) if tall else (self._top, image)))
        squares, vectors = on.eigen(A)
        # Deflation leaves a zero among the values, so there is a column to spare for the top one.
        first = int(np.searchsorted(squares, t * t, side="right")) - (image is not None)
        singular = np.sqrt(np.maximum(squares[first:], t * t), dtype=np.float64)
        roots = np.sqrt(np.maximum(singular - t, 0))
        right = vectors[:, first:] * on.put(roots, M)
        left = on.product(A, right * on.put(1 / singular, M))
        if image is not None:
            top = math.sqrt(on.square(image))
            left[:, 0], right[:, 0] = image * (math.sqrt(top - t) / top), self._top * math.sqrt(top - t)
        elif self._deflating:
            self._top = 1 * vectors[:, -1]
        left, right = (left, right) if tall else (right, left)
        on.product(left, right.T, M)
        return left, right

    def _image_of_top(self, A: DeviceArray, t: float) -> DeviceArray | None:
        on = self._arithmetic
        for _ in range(POWER_STEPS * (self._top is not None)):
            image = on.times(A, self._top)
            if on.square(image) <= t * t:
                return None
            turned = on.times(A.T, image)
            turned /= math.sqrt(on.square(turned))
            if on.square(turned - self._top) < SETTLED**2:
                return image
            self._top = turned
        return None
