"""The arrays that solvers exchange. A sign matrix holds +1 for a positive and -1 for a negative."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats: TypeAlias = NDArray[np.float64]
Reals: TypeAlias = NDArray[np.floating[Any]]  # float32 or float64
Indices: TypeAlias = NDArray[np.int64]
Signs: TypeAlias = NDArray[np.int8]
Sparse: TypeAlias = "csr_array[Any, tuple[int, int]]"
