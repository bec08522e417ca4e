"""What the record says of the best margin's plan."""

import math
from collections.abc import Sequence

from certify.solvers import machine
from certify.solvers.margin import costs
from certify.solvers.margin.plan import Ends, Method, Step

NAMES = {
    Method.CLOSED_FORM: "closed form",
    Method.EXPLICIT: "explicit embedding",
    Method.CORE: "the dual of a hard core",
    Method.LOW_RANK: "low-rank vectors",
    Method.BLOCKS: "an SDP for each block",
    Method.LISTED: "low-rank ascent on the specified pairs",
    Method.FOLDED: "ADMM on classes of blocks",
    Method.ADMM: "ADMM",
    Method.CONIC: "cvxpy with {solver}",
}
LARGE_IDENTITY = "an identity this large gets orthogonal vectors"


def method(taken: Sequence[Step], solver: str) -> str:
    """Names the last step that was taken for each end of the bracket."""
    last = (next((step.method for step in reversed(taken) if end in step.ends), None) for end in Ends)
    return ", and ".join(NAMES[own].format(solver=solver) for own in dict.fromkeys(last) if own)


def what_would_narrow(last: Step, begun: bool = False, solver: str = "auto", gpu_helps: bool = False) -> str:
    """Says what the last step of a plan lacked, unless it is so quick that any ordinary limit would do."""
    name, gpu = "the SDP on {:,} x {:,}".format(*last.shape), " or a GPU" if gpu_helps else ""
    if last.memory > machine.memory() and last.method is Method.CONIC:
        return f"{solver} would need about {last.memory / 1e9:,.0f} GB of memory; try --solver auto"
    if last.memory > machine.memory():  # a solver takes half
        return f"{name} would need a machine with about {math.ceil(2 * last.memory / 1e9):,} GB of memory"
    if last.seconds <= costs.BRIEF:
        return ""
    if begun:
        return f"more time{gpu} would narrow it"
    return f"{name} would narrow it, given over {costs.here(last.seconds):,.0f} s{gpu}"
