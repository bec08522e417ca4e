"""The order in which vectors in few dimensions are looked for. They bound the sign rank from above."""

import math

from certify.proof.claims import Evidence
from certify.questions.budget import Budget
from certify.questions.embedding.constructions import on_the_curve
from certify.questions.evidence import bracket, narrowest
from certify.questions.problem import Problem
from certify.questions.stage import Steps
from certify.solvers import machine

# The work of Gauss-Newton in a first turn, about 20 s. The blocks of either side get a share of it, and of the time.
MOST_WORK, BLOCKS_WORK, BLOCKS_TIME = 2e10, 0.25, 0.3
# With more pairs, or more dimensions to expect, the trainer comes first.
SMALL, FEW_DIMENSIONS = 1e6, 30
# If the rarer sign has this share of the pairs, Gauss-Newton still looks before it, far below those dimensions: it
# alone finds the tiny margins of a dense matrix of low rank.
DENSE, DENSE_TIME, FAR_BELOW = 0.05, 0.4, 3
# Shares of the time that remains: for the trainer where it comes first, for Gauss-Newton after it, and for ranking.
TRAINING_TIME, LATE_TIME, RANKING_TIME = 0.9, 0.2, 0.05


def search(problem: Problem, known: Evidence, budget: Budget, turn: int) -> Steps[None]:
    """The first turn ends when it stalls. A later one shares all its time among the methods."""
    if turn == 0 and budget.stop is None:
        yield from on_the_curve(problem, known, budget, bracket(known, "sign_rank").upper)
    known = yield None
    rank, matrix = bracket(known, "sign_rank"), problem.merged.matrix
    if rank.gap == 0 and known.has_vectors(rank.upper) and bracket(known, "ranking").upper < max(rank.upper, 2):
        return
    from certify.questions.rank import blocks, separating, training  # these load numba
    from certify.questions.rank.separating import Allowance

    work, pairs = math.inf if turn else MOST_WORK, math.prod(matrix.shape) - matrix.free
    likely = training.likely_dimension(matrix.positives)
    small = pairs <= SMALL and min(likely, rank.upper) <= FEW_DIMENSIONS
    dense = min(matrix.positives.nnz, pairs - matrix.positives.nnz) >= DENSE * pairs
    with machine.one_blas_thread():
        for transposed in (False, True):
            allowance = Allowance(budget.share(BLOCKS_TIME), BLOCKS_WORK * work)
            yield from blocks.apart(problem, known, allowance, transposed, turn)
            known = yield None
    if dense and not small and turn == 0:
        yield from separating.descend(
            problem, known, Allowance(budget.share(DENSE_TIME), work), turn, likely // FAR_BELOW
        )
        known = yield None

    rest = budget.share(1 - RANKING_TIME)
    rank = bracket(known, "sign_rank")
    if turn or not (small or rank.upper_source == "blocks" or likely > training.REACH * rank.upper):
        yield from training.descend(problem, known, rest.share(1 / 3 if small else TRAINING_TIME), turn, likely)
        known = yield None
    with machine.blas_threads_for(0 if small else min(matrix.shape)):
        if small or dense or narrowest(known, separating.ROBUST):
            yield from separating.descend(
                problem, known, Allowance(rest.share(1.0 if small else LATE_TIME), work), turn
            )
            known = yield None
        yield from separating.for_ranking(problem, known, Allowance(budget, work))
