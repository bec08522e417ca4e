"""Each remedy of `certify audit` beside its plain rivals, as means over draws. The rivals are written out here in
numpy. The adapters' rivals get the settings that do best on the test queries, which flatters them."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import softmax

import certify
from benchmarks.measuring import data_file, header, row
from certify.measure.audit.adapter import FOLDS, Fitting
from certify.measure.audit.retrieval import DISCOUNTS
from certify.solvers.arrays import unit_rows
from certify.solvers.scan import ThreadedScan

DRAWS, NOISE_DRAWS = 5, 20
HIDDEN, SHORT_LIST, FOR_A_QUERY = 0.3, 100, 3  # the share of positives that is hidden, and the lists that seek them
ROCCHIO = 0.75  # the usual weight of the positives' mean


@dataclass(frozen=True)
class Case:
    queries: np.ndarray
    documents: np.ndarray
    grades: np.ndarray  # 0 where a pair is not judged

    @property
    def qrels(self) -> dict[str, dict[str, int]]:
        return {
            f"q{query}": {f"d{name}": int(own[name]) for name in np.flatnonzero(own)}
            for query, own in enumerate(self.grades)
        }

    def audit(self, **options: object) -> certify.Certificate:
        sides = (("d", self.documents), ("q", self.queries))
        vectors = ({f"{letter}{place}": own for place, own in enumerate(side)} for letter, side in sides)
        return certify.audit(self.qrels, *vectors, turns=False, **options)

    def ndcg(self, queries: np.ndarray) -> np.ndarray:
        gains, first = np.maximum(self.grades, 0), np.argsort(-queries @ self.documents.T)[:, : len(DISCOUNTS)]
        ideal = -np.sort(-gains)[:, : len(DISCOUNTS)] @ DISCOUNTS
        return np.take_along_axis(gains, first, axis=1) @ DISCOUNTS / ideal

    def hiding(self, seed: int) -> "Case":
        """A query that would lose all its positives keeps them."""
        hidden = (self.grades > 0) & (np.random.default_rng(seed).random(self.grades.shape) < HIDDEN)
        hidden[~((self.grades > 0) & ~hidden).any(axis=1)] = False
        return replace(self, grades=np.where(hidden, 0, self.grades))

    def centres(self) -> np.ndarray:
        return (self.grades > 0) @ self.documents / (self.grades > 0).sum(axis=1, keepdims=True)


def run() -> None:
    cases = {name: _real(f"cranfield.{name}") for name in ("minilm", "multiqa")}
    cases |= {"LIMIT-small": _real("limit-small.minilm"), "synthetic": _synthetic()}
    hidden = {name: [case.hiding(seed) for seed in range(DRAWS)] for name, case in cases.items()}
    audits = {name: [case.audit() for case in own] for name, own in hidden.items()}
    _table(cases, lambda name, seed: _missing(cases[name], hidden[name][seed], audits[name][seed]), "{:.0f}")
    print(f"\nHidden positives in the first {SHORT_LIST} / in the whole list, of {FOR_A_QUERY} for each query.")
    _table(cases, lambda name, seed: _negatives(cases[name], hidden[name][seed], audits[name][seed], seed), "{:.3f}")
    print("\nThe share of negatives that are hidden positives / that rank below every positive / the held-out gain.")
    whole = {name: case.audit().audits[0] for name, case in cases.items()}
    _table(cases, lambda name, seed: _adapters(cases[name], whole[name], seed), "{:+.3f}")
    print("\nThe held-out gain in nDCG@10 of all queries / of those with a positive seen in training / of the others.")
    _noise(cases["minilm"])


def _table(cases: dict[str, Case], measure: Callable[[str, int], dict[str, list[float]]], form: str) -> None:
    draws = {name: [measure(name, seed) for seed in range(DRAWS)] for name in cases}
    header("Method", *cases)
    for method in dict.fromkeys(key.partition(":")[0] for key in draws["minilm"][0]):
        cells = []
        for own in draws.values():
            settings = [np.mean([draw[key] for draw in own], axis=0) for key in own[0] if key.startswith(method)]
            best = max(settings, key=lambda figures: figures[0])
            cells.append(" / ".join("none" if np.isnan(figure) else form.format(figure) for figure in best))
        row(method, *cells)


def _missing(truth: Case, shown: Case, audit: certify.Certificate) -> dict[str, list[float]]:
    lists = {"Ours": [_pair(own.query, own.document) for own in certify.missing_judgements(audit, shown.qrels)]}
    for name, queries in (("Rocchio", shown.queries + ROCCHIO * shown.centres()), ("By score", shown.queries)):
        scores = np.where(shown.grades == 0, unit_rows(queries) @ shown.documents.T, -np.inf)
        pairs = [(query, name) for query, own in enumerate(np.argsort(-scores)[:, :FOR_A_QUERY]) for name in own]
        lists[name] = sorted(pairs, key=scores.__getitem__, reverse=True)
    hits = {name: [truth.grades[pair] > 0 for pair in pairs] for name, pairs in lists.items()}
    return {name: [sum(own[:SHORT_LIST]), sum(own)] for name, own in hits.items()}


def _negatives(truth: Case, shown: Case, audit: certify.Certificate, seed: int) -> dict[str, list[float]]:
    """A linear map is trained on each list's negatives alone, and measured against all the judgements."""
    scores, relevant = shown.queries @ shown.documents.T, shown.grades > 0
    lists = {name: np.zeros(scores.shape, dtype=bool) for name in ("Ours", "Top 5", "Ranks 6 to 10", "Blockers")}
    for own in certify.hard_negatives(audit, qrels=shown.qrels):
        lists["Ours"][_pair(own["anchor"], own["negative"])] = True
    for blocker in certify.blockers(audit):
        lists["Blockers"][_pair(blocker.query, blocker.document)] = True
    leading = np.argsort(np.where(relevant, np.inf, -scores))
    np.put_along_axis(lists["Top 5"], leading[:, :5], True, axis=1)
    np.put_along_axis(lists["Ranks 6 to 10"], leading[:, 5:10], True, axis=1)
    below, found = scores < scores.min(axis=1, where=relevant, initial=np.inf, keepdims=True), {}
    for name, negatives in lists.items():
        counts = negatives.sum(axis=1, keepdims=True)
        steps = (counts > 0) * (shown.centres() - negatives @ shown.documents / np.maximum(counts, 1))
        gain = _held_out(truth, seed, partial(_ridge, shown.queries, steps, 0.5))[0]
        found[name] = [(truth.grades[negatives] > 0).mean(), below[negatives].mean(), gain]
    return found


def _adapters(case: Case, audit: certify.Audit, seed: int) -> dict[str, list[float]]:
    fitting, places = Fitting(audit, ThreadedScan), np.argsort([int(name[1:]) for name in audit.query_ids])
    methods, steps = {"Ours": lambda rows: fitting.fitted(places[rows])}, unit_rows(case.centres()) - case.queries
    for length in (0.25, 0.5):
        for penalty in (0.3, 1.0, 3.0):
            methods[f"Ridge onto the positives' mean: {length} {penalty}"] = partial(
                _ridge, case.queries, length * steps, penalty
            )
    for count in (3, 10, 30):
        methods[f"Contrastive: {count}"] = partial(_contrastive, case, count)
    return {name: _held_out(case, seed, fit) for name, fit in methods.items()}


def _held_out(case: Case, seed: int, fit: Callable[[np.ndarray], np.ndarray]) -> list[float]:
    order, relevant = np.random.default_rng(seed).permutation(len(case.queries)), case.grades > 0
    adapted, seen = np.empty(case.queries.shape), np.empty(len(order), dtype=bool)
    for fold in np.array_split(np.arange(len(order)), FOLDS):
        held, training = order[fold], np.delete(order, fold)
        adapted[held], seen[held] = case.queries[held] @ fit(training), relevant[held] @ relevant[training].any(axis=0)
    gains = case.ndcg(adapted) - case.ndcg(case.queries)
    return [own.mean() if len(own) else np.nan for own in (gains, gains[seen], gains[~seen])]


def _ridge(queries: np.ndarray, steps: np.ndarray, penalty: float, rows: np.ndarray) -> np.ndarray:
    queries, steps, identity = queries[rows], steps[rows], np.eye(queries.shape[1])
    return identity + np.linalg.solve(queries.T @ queries + penalty * identity, queries.T @ steps)


def _contrastive(case: Case, count: int, rows: np.ndarray) -> np.ndarray:
    """So many steps of gradient descent from the identity, on InfoNCE over the corpus at the usual scale of 20."""
    queries, documents, centres = (own.astype(np.float32) for own in (case.queries, case.documents, case.centres()))
    queries, centres, matrix = queries[rows], centres[rows], np.eye(queries.shape[1], dtype=np.float32)
    for _ in range(count):
        expected = softmax(20 * unit_rows(queries @ matrix) @ documents.T, axis=1) @ documents
        matrix += 10 * queries.T @ (centres - expected) / len(rows)
    return matrix


def _noise(case: Case) -> None:
    """In the second collection a few documents are relevant to many queries, which any queries can learn."""
    header("Queries", "Judgements", "Mean gain", "Largest", f"Clear gains in {NOISE_DRAWS} draws")
    popular = case.grades.copy()
    popular[:, :5] = np.random.default_rng(0).random((len(popular), 5)) < 0.3
    for judgements, grades in (("Cranfield", case.grades), ("five popular documents", popular)):
        for name in ("noise", "permuted"):
            draws = (replace(case, queries=queries, grades=grades) for queries in _blind(case.queries, name))
            gains = [draw.audit(seed=seed).measurements.adapter.gain for seed, draw in enumerate(draws)]
            sizes, clear = [gain.estimate for gain in gains], sum(gain.lower > 0 for gain in gains)
            row(name, judgements, f"{np.mean(sizes):+.4f}", f"{max(sizes):+.4f}", clear)


def _blind(queries: np.ndarray, name: str) -> Iterator[np.ndarray]:
    for random in map(np.random.default_rng, range(NOISE_DRAWS)):
        yield random.normal(size=queries.shape) if name == "noise" else random.permutation(queries)


def _pair(query: str, document: str) -> tuple[int, int]:
    return int(query[1:]), int(document[1:])


def _real(prefix: str) -> Case:
    vectors, places = [], []
    for side in ("queries", "documents"):
        with np.load(data_file(f"{prefix}-{side}.npz")) as saved:
            vectors.append(unit_rows(saved["embeddings"].astype(float)))
            places.append({name: place for place, name in enumerate(saved["ids"].tolist())})
    if prefix.startswith("cranfield"):
        lines = [line.split() for line in data_file("cranqrel").read_text().splitlines()]
    else:
        records = map(json.loads, data_file("limit-small.qrels.jsonl").read_text().splitlines())
        lines = [(own["query-id"], own["corpus-id"], own["score"]) for own in records]
    grades = np.zeros(tuple(map(len, vectors)), dtype=int)
    for query, document, grade in lines:
        grades[places[0][query], places[1][document]] = int(grade)
    return Case(*vectors, grades)


def _synthetic(count: int = 400, size: int = 1600, dim: int = 64, topics: int = 40) -> Case:
    """Queries in topics, each with positives of its own, from an encoder with noise and a linear fault."""
    random, spectrum = np.random.default_rng(0), np.arange(1, dim + 1) ** -0.4

    def around(centres: np.ndarray, spread: float) -> np.ndarray:
        return centres + spread * spectrum * random.normal(size=centres.shape)

    needs = around(around(np.zeros((topics, dim)), 1.0)[random.integers(topics, size=count)], 0.6)
    owners = np.r_[np.arange(count), random.integers(count, size=size - count)]
    queries = around(needs, 0.5) @ (np.eye(dim) + 0.12 * random.normal(size=(dim, dim)))
    return Case(unit_rows(queries), unit_rows(around(needs[owners], 1.1)), 1 * (owners == np.arange(count)[:, None]))
