"""What a matrix is once its duplicates are merged."""

from dataclasses import dataclass

from certify.proof.matrix import Matrix
from certify.questions.reduction import merge_duplicates
from certify.solvers.margin.recognition import identity_size, subset_size

# Merging takes memory for every line, and a tiny file can declare very many.
MOST_LINES = 5_000_000


@dataclass(frozen=True)
class Structure:
    merged_shape: tuple[int, int]
    complements: bool = False  # whether some line was merged with its complement
    identity: int | None = None  # its size, if the merged matrix is one, lines without positives apart
    subsets: int | None = None  # k, if the merged rows are all k-subsets, each up to complement


def structure(matrix: Matrix) -> Structure:
    if sum(matrix.shape) > MOST_LINES:
        return Structure(matrix.shape)
    merged = merge_duplicates(matrix)
    complements = bool((merged.queries.signs < 0).any() or (merged.documents.signs < 0).any())
    if matrix.free:
        return Structure(merged.matrix.shape, complements)
    positives = merged.matrix.positives
    return Structure(merged.matrix.shape, complements, identity_size(positives), subset_size(positives))
