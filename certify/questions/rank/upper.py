"""Searches for upper bounds on the sign rank that need no vectors."""

from certify.proof.claims import Evidence
from certify.proof.matrix import Matrix
from certify.proof.merging import Merged
from certify.proof.witnesses.rank.degeneracy import Degeneracy
from certify.questions.budget import Budget
from certify.questions.problem import Problem
from certify.questions.reduction import merge_duplicates, order_from, oriented
from certify.questions.stage import Steps
from certify.solvers.rank import ordering


def plain_order(problem: Problem, known: Evidence, budget: Budget, transposed: bool) -> Steps[None]:
    positives, _, columns = oriented(_completed(problem), transposed)
    yield order_from(ordering.at_once(positives), columns, transposed)


def greedy_orders(problem: Problem, known: Evidence, budget: Budget, transposed: bool) -> Steps[None]:
    positives, _, columns = oriented(_completed(problem), transposed)
    for found in ordering.search(positives, problem.rng("orders")):
        if found:
            yield order_from(found, columns, transposed)
        yield None


def degeneracy(problem: Problem, known: Evidence, budget: Budget) -> Steps[None]:
    from certify.solvers.peeling import peel  # loads numba

    _, _, turns = peel(problem.matrix.positives, float)
    yield Degeneracy(len(turns) - 1 - turns)


def _completed(problem: Problem) -> Merged:
    """An order's check counts free pairs as negatives, so duplicates are merged as they are in that completion."""
    return merge_duplicates(Matrix.full(problem.matrix.positives)) if problem.matrix.free else problem.merged
