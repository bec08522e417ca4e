"""`certify audit` on Cranfield, against all 1,400 documents, beside scipy's NNLS and ir_measures. NNLS adds the most
violated pairs until none is left, and proves nothing. Our seconds are the whole command, with the findings, the adapter
and checking. The last table counts how often each finding credits noise, and the models."""

import json
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import ir_measures
import numpy as np
from scipy.optimize import nnls

import certify
from benchmarks.measuring import command, data_file, header, row
from certify.solvers.arrays import unit_rows

DRAWS = 40


def run() -> None:
    qrels: dict[str, dict[str, int]] = defaultdict(dict)
    for line in data_file("cranqrel").read_text().splitlines():
        query, document, grade = line.split()
        qrels[query][document] = int(grade)
    models = {name: tuple(_vectors(name, side) for side in ("documents", "queries")) for name in ("minilm", "multiqa")}
    documents, queries = models["minilm"]
    models["noise"] = (_noise(documents, 0), queries)

    header("Documents", "Goal", "Quartiles, degrees", "Widest bracket", "Over the control", "Better", "Seconds")
    with tempfile.TemporaryDirectory() as folder:
        _command(Path(folder), *models["minilm"], "all")  # compiles the kernels
        for name, goal in [*((name, "all") for name in models), ("minilm", "top-k"), ("minilm", "first")]:
            row(name, goal, *_command(Path(folder), *models[name], goal))

    header("Documents", "Turns off NNLS", "NNLS, s", "nDCG@10 off ir_measures")
    for name in ("minilm", "multiqa"):
        found = certify.audit(qrels, *models[name])
        row(name, *_beside_nnls(found.audits[0]), f"{_off_ir_measures(found, qrels, *models[name]):.0e}")

    cases = {
        "minilm": lambda seed: models["minilm"],
        "multiqa": lambda seed: models["multiqa"],
        "Noise as queries": lambda seed: (documents, _noise(queries, seed)),
        "Queries permuted": lambda seed: (documents, _permuted(queries, seed)),
        "Noise as documents": lambda seed: (_noise(documents, seed), queries),
    }
    header("Vectors", "Draws", "Queries credited", "Mean ratio", "Documents credited", "A remedy advised")
    for name, vectors in cases.items():
        draws = [certify.audit(qrels, *vectors(seed), seed=seed).measurements for seed in range(1, DRAWS + 1)]
        row(
            name,
            DRAWS,
            sum(draw.control.better for draw in draws),
            f"{np.mean([draw.control.ratio.estimate for draw in draws]):.2f}",
            sum(draw.clustering.closer for draw in draws),
            sum(draw.next_step != "check_vectors" for draw in draws),
        )


def _vectors(model: str, side: str) -> dict[str, np.ndarray]:
    with np.load(data_file(f"cranfield.{model}-{side}.npz")) as saved:
        return dict(zip(saved["ids"].tolist(), saved["embeddings"], strict=True))


def _noise(like: dict[str, np.ndarray], seed: int) -> dict[str, np.ndarray]:
    return dict(zip(like, np.random.default_rng(seed).standard_normal((len(like), 384), np.float32), strict=True))


def _permuted(vectors: dict[str, np.ndarray], seed: int) -> dict[str, np.ndarray]:
    return dict(zip(vectors, np.random.default_rng(seed).permutation(list(vectors.values())), strict=True))


def _command(folder: Path, documents: dict, queries: dict, goal: str) -> list[str]:
    for name, vectors in (("documents", documents), ("queries", queries)):
        np.savez(folder / name, ids=list(vectors), embeddings=list(vectors.values()))
    files = ("--documents", folder / "documents.npz", "--queries", folder / "queries.npz", "-o", folder / "cert.npz")
    process = command("audit", data_file("cranqrel"), *files, "--goal", goal, "--json", "-q")
    turns, control = (
        certify.verify(folder / "cert.npz").audits[0].turns,
        json.loads(process.output)["measurements"]["control"],
    )
    spans = (
        {f"{own.lower:.3f}": 0, f"{own.upper:.3f}": 0}
        for own in (turns.first_quartile, turns.median, turns.third_quartile)
    )
    widths = turns.degrees.upper - turns.degrees.lower
    return [
        ", ".join(map(" to ".join, spans)),
        f"{widths[np.isfinite(widths)].max():.2g}",
        "{estimate:.2f} ({lower:.2f} to {upper:.2f})".format(**control["ratio"]),
        "yes" if control["better"] else "no",
        f"{process.seconds:.1f}",
    ]


def _beside_nnls(audit: certify.Audit) -> tuple[str, str]:
    variant, began, off = audit.witness.variant, time.perf_counter(), 0.0
    documents, relevant = audit.task.documents(variant).vectors(), audit.task.judged.positives.toarray() > 0
    for query, own, lower in zip(
        audit.task.queries(variant).vectors(), relevant, audit.turns.degrees.lower, strict=True
    ):
        positives, negatives, pairs, turned = documents[own], documents[~own], np.empty((0, len(query))), query
        while (gaps := (positives @ turned)[:, None] - negatives @ turned).min() < -1e-10:
            first, second = np.unravel_index(np.argsort(gaps, axis=None)[:50], gaps.shape)
            pairs = np.vstack([pairs, positives[first] - negatives[second]])
            weights = nnls(pairs.T, -query)[0]
            pairs, turned = pairs[weights > 0], query + weights @ pairs
        off = max(off, abs(np.degrees(np.arcsin(np.linalg.norm(turned - query))) - lower))
    return f"{off:.0e}", f"{time.perf_counter() - began:.1f}"


def _scores(documents: dict, queries: dict) -> dict[str, dict[str, float]]:
    left, right = (unit_rows(np.array(list(side.values()), np.float64)) for side in (queries, documents))
    return {
        query: dict(zip(documents, own.tolist(), strict=True))
        for query, own in zip(queries, left @ right.T, strict=True)
    }


def _off_ir_measures(found: certify.Certificate, qrels: dict, documents: dict, queries: dict) -> float:
    binary = {query: {name: int(grade > 0) for name, grade in own.items()} for query, own in qrels.items()}
    measure, run, ours = ir_measures.nDCG @ 10, _scores(documents, queries), found.measurements.quality
    theirs = [ir_measures.calc_aggregate([measure], own, run)[measure] for own in (qrels, binary)]
    return float(np.abs(np.subtract(theirs, [ours.graded_ndcg_at_10, ours.binary_ndcg_at_10])).max())
