"""Searches for upper bounds on the sign rank that need no vectors."""

from certify.proof.claims import Evidence
from certify.proof.witnesses.rank.degeneracy import Degeneracy
from certify.questions.budget import Budget
from certify.questions.evidence import bracket
from certify.questions.problem import Problem
from certify.questions.reduction import order_from, oriented
from certify.questions.stage import Steps
from certify.solvers.rank import ordering


def plain_order(problem: Problem, known: Evidence, budget: Budget, transposed: bool) -> Steps[None]:
    positives, _, columns = oriented(problem.completed, transposed)
    yield order_from(ordering.at_once(positives), columns, transposed)


def greedy_orders(problem: Problem, known: Evidence, budget: Budget, transposed: bool) -> Steps[None]:
    positives, _, columns = oriented(problem.completed, transposed)
    for found in ordering.search(positives, problem.rng("orders")):
        if found:
            yield order_from(found, columns, transposed)
        yield None


def degeneracy(problem: Problem, known: Evidence, budget: Budget) -> Steps[None]:
    from certify.solvers.peeling import peel  # loads numba

    a, b, turns = peel(problem.matrix.positives, float)
    if 2 * a + 2 * b + 2 < bracket(known, "sign_rank").upper:  # the witness has a place for every copy
        yield Degeneracy(len(turns) - 1 - turns)
