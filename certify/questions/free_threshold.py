"""What a run under a free threshold takes over from stages at threshold zero. It is all checked again."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from certify.proof.arrays import Indices
from certify.proof.claims import Evidence
from certify.proof.thresholds import GLOBAL, ZERO
from certify.proof.witnesses.margin.block_dual import BlockDual
from certify.proof.witnesses.margin.dual import Dual
from certify.questions.budget import Budget
from certify.questions.evidence import best_in, embedding_of, keep_best, margin_of, only_for, tightest
from certify.questions.problem import Problem
from certify.questions.reduction import dual_from, embedding_from, factors_for, multipliers_of, unmerged
from certify.questions.stage import Ledger, Steps, run_stage

if TYPE_CHECKING:
    from certify.solvers.margin.balancing import Sharing


def sharing_of(threshold: str) -> "Sharing":
    return "all" if threshold == GLOBAL else "rows"


def carried_over(problem: Problem, ledger: Ledger, budget: Budget) -> Ledger:
    """From here on the evidence is about the problem's own rule. The vectors so far serve it as they are."""

    def search(problem: Problem, known: Evidence, budget: Budget) -> Steps[None]:
        for finding in filter(margin_of, known.at_zero.embeddings()):
            yield embedding_from(problem.merged, factors_for(problem.merged, problem.matrix, embedding_of(finding)))

    if problem.options.rule == ZERO:
        return ledger
    ledger = ledger.under(problem.options.rule)
    return ledger.plus(run_stage("threshold", search, problem, ledger.known, budget).quietly())


def without_bias(problem: Problem, ledger: Ledger, budget: Budget) -> Ledger:
    """The best margin's witnesses at threshold zero, made to fit the rule."""
    from certify.solvers.margin import unbiasing

    def search(problem: Problem, known: Evidence, budget: Budget) -> Steps[None]:
        rule, merged = problem.options.rule, problem.merged
        for dual in (f.witness for f in known.findings if isinstance(f.witness, Dual | BlockDual)):
            found = unbiasing.rebalanced(multipliers_of(dual), sharing_of(rule))
            if found.values.any():
                yield dual_from(unmerged(problem.matrix, rule), found)
        if best := best_in(known.at_zero):
            factors = factors_for(merged, problem.matrix, embedding_of(best))
            if factors.rows.shape[1] > (factors.sparse_rows is None):
                known = yield embedding_from(merged, unbiasing.without_bias(factors, sharing_of(rule)))
            if margin_of(best_in(known)) < margin_of(best):
                yield embedding_from(merged, factors)

    return ledger.plus(run_stage("threshold", search, problem, ledger.known, budget).quietly())


def hardest_at_zero(problem: Problem, known: Evidence) -> tuple[Indices, Indices] | None:
    """The merged rows and columns that a dual so far has, the heaviest first."""
    duals = [finding.witness for finding in known.findings if isinstance(finding.witness, Dual | BlockDual)]
    if not duals or problem.options.rule == ZERO:
        return None
    classes = (problem.merged.queries, problem.merged.documents)
    rows, columns = (
        np.array(list(dict.fromkeys(own.labels[members[np.argsort(-weights, kind="stable")]].tolist())))
        for own, (members, weights) in zip(classes, duals[-1].weighted_sides(problem.matrix), strict=True)
    )
    return rows, columns


def pruned(known: Evidence) -> Evidence:
    """Of the vectors at threshold zero, those that bound the sign rank, and of all duals the one that says most."""
    if known.threshold == ZERO:
        return known
    duals = [f for f in known.findings if isinstance(f.witness, Dual | BlockDual)]
    best = min(duals, key=lambda finding: tightest(known.bounds("margin", [finding])).upper, default=None)
    kept = [f for f in only_for(known.at_zero, []).findings if f is best or f not in duals]
    return keep_best(replace(known, findings=kept), ())
