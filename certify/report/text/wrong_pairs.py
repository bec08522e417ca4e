"""Why an embedding fails, in a sentence."""

from certify.measure.wrong_pairs import WrongPair, WrongPairs
from certify.report.numbers import counted, quoted

_WHERE = {
    "zero": "at threshold zero",
    "global": "at the threshold that passes as many pairs as there are positives",
    "per-query": "if each query returns as many documents as it has positives",
}


def describe_wrong_pairs(wrong: WrongPairs, rule: str) -> str:
    worst = "; ".join(_pair(pair, rule) for pair in wrong.worst)
    return f"the embedding gets {counted(wrong.count, 'pair')} wrong or tied {_WHERE[rule]}. The worst: {worst}"


def _pair(pair: WrongPair, rule: str) -> str:
    judgement = f"{quoted(pair.document)} is {'not ' * (not pair.relevant)}relevant to {quoted(pair.query)}"
    return f"{judgement} and scores {pair.score:.4g}" + f" against {pair.threshold:.4g}" * (rule != "zero")
