"""What a matrix is once its duplicates are merged."""

from dataclasses import dataclass

from certify.proof.matrix import Matrix
from certify.questions.reduction import merge_duplicates
from certify.solvers.recognition import identity_size, subset_size


@dataclass(frozen=True)
class Structure:
    merged_shape: tuple[int, int]
    identity: int | None  # its size, if the merged matrix is one, lines without positives apart
    subsets: int | None  # k, if the merged rows are all k-subsets


def structure(matrix: Matrix) -> Structure:
    if matrix.free:
        return Structure(matrix.shape, None, None)
    merged = merge_duplicates(matrix).matrix
    return Structure(merged.shape, identity_size(merged.positives), subset_size(merged.positives))
