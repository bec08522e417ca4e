"""Searches for upper bounds on the sign rank that need no vectors."""

from certify.proof.claims import Evidence
from certify.proof.witnesses.rank.degeneracy import Degeneracy
from certify.proof.witnesses.rank.order import SignChanges
from certify.questions.budget import Budget
from certify.questions.evidence import bracket
from certify.questions.problem import Problem
from certify.questions.reduction import order_from, oriented
from certify.questions.stage import Steps
from certify.solvers.rank import ordering


def plain_order(problem: Problem, known: Evidence, budget: Budget, transposed: bool) -> Steps[None]:
    positives, _, columns = oriented(problem.completed, transposed)
    if _gains(found := ordering.at_once(positives), known, transposed):
        yield order_from(found, columns, transposed)


def greedy_orders(problem: Problem, known: Evidence, budget: Budget, transposed: bool) -> Steps[None]:
    positives, _, columns = oriented(problem.completed, transposed)
    for found in ordering.search(positives, problem.rng("orders")):
        if found and _gains(found, known, transposed):
            yield order_from(found, columns, transposed)
        known = yield None


def _gains(found: ordering.Order, known: Evidence, transposed: bool) -> bool:
    """Whether the order is worth a check, which passes over every copy. Only one of the documents bounds ranking."""
    held = (finding.witness for finding in known.findings if isinstance(finding.witness, SignChanges))
    return all(found.most < order.changes for order in held if transposed or not order.transposed)


def degeneracy(problem: Problem, known: Evidence, budget: Budget) -> Steps[None]:
    from certify.solvers.peeling import peel  # loads numba

    a, b, turns = peel(problem.matrix.positives, float)
    if 2 * a + 2 * b + 2 < bracket(known, "sign_rank").upper:  # the witness has a place for every copy
        yield Degeneracy(len(turns) - 1 - turns)
