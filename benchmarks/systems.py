"""Runs and chunks beside ir_measures, and each saved index beside FAISS's own search of the file."""

import json
import tempfile
from pathlib import Path

import ir_measures
import numpy as np

import certify
from benchmarks.measuring import Skipped, command, data_file, header, row

METRICS = ("nDCG@10", "R@100", "RR@10", "AP")
INDEXES = ("auto", "first192", "pca128", "pca128+int8", "int4", "binary", "asymmetric", "pq48", "pca64+opq8")
RESCORED = 100


def run() -> None:
    lines = map(str.split, data_file("cranqrel").read_text().splitlines())
    cranfield = [ir_measures.Qrel(query, document, int(grade)) for query, document, grade in lines]
    _systems(cranfield)
    _saved(cranfield)


def _systems(cranfield: list) -> None:
    bm25, limit = data_file("cranfield.bm25.run"), data_file("limit-small.qrels.jsonl")
    records = map(json.loads, limit.read_text().splitlines())
    judged = [ir_measures.Qrel(own["query-id"], own["corpus-id"], own["score"]) for own in records]
    chunks, queries = (data_file(f"limit-small.minilm-{side}.npz") for side in ("chunks", "queries"))
    cases = {
        "BM25 on Cranfield": (
            (data_file("cranqrel"), "--run", f"it={bm25}"),
            (cranfield, list(ir_measures.read_trec_run(str(bm25)))),
        ),
        "MiniLM's chunks on LIMIT-small": (
            (limit, "--chunks", "--model", f"it={chunks},{queries}"),
            (judged, _by_best_chunk(chunks, queries)),
        ),
    }
    header("System", "Metric", "certify", "ir_measures", "Seconds")
    for name, (arguments, inputs) in cases.items():
        for metric in METRICS:
            process = command("compare", *arguments, "--metric", metric, "--json", "--quiet")
            ours = json.loads(process.output)["measurements"]["comparison"]["models"][0]["value"]
            theirs = ir_measures.parse_measure(metric).calc_aggregate(*inputs)
            row(name, metric, f"{ours:.4f}", f"{theirs:.4f}", f"{process.seconds:.1f}")


def _by_best_chunk(chunks: Path, queries: Path) -> dict[str, dict[str, float]]:
    (owners, parts), (query_ids, asked) = _vectors(chunks), _vectors(queries)
    scores = asked @ parts.T / np.linalg.norm(parts, axis=1)
    best = {str(name): scores[:, owners == name].max(axis=1).tolist() for name in np.unique(owners)}
    return {str(query): {name: own[place] for name, own in best.items()} for place, query in enumerate(query_ids)}


def _saved(cranfield: list) -> None:
    """A wide tolerance has the one index that is named recommended. The ladder and rescoring get narrower ones."""
    try:
        import faiss
    except ImportError as error:
        raise Skipped("FAISS is not installed") from error
    files = [data_file(f"cranfield.minilm-{side}.npz") for side in ("documents", "queries")]
    (document_ids, _), (query_ids, queries) = map(_vectors, files)
    cases = [{"index": name, "tolerance": 0.01 if name == "auto" else 0.9} for name in INDEXES]
    cases += [{"index": "binary", "rescore": RESCORED, "tolerance": 0.03}, {"index": "first8"}]
    cases += [{"index": "pca128+int8", "similarity": name, "tolerance": 0.9} for name in ("dot", "euclidean")]
    header("Asked for", "Saved", "Similarity", "nDCG@10 in its row", "By FAISS and ir_measures", "Apart", "File, kB")
    for options in cases:
        with tempfile.TemporaryDirectory() as folder:
            found = certify.sizes(data_file("cranqrel"), *files, save_index=(path := Path(folder, "index")), **options)
            results, size = faiss.read_index(str(path)).search(queries, 10)[1], path.stat().st_size
        ranked = {
            str(query): {str(document_ids[number]): -float(place) for place, number in enumerate(own)}
            for query, own in zip(query_ids, results, strict=True)
        }
        ours = next(own.value for own in found.rows if own.name == found.saved.name)
        theirs = (ir_measures.nDCG @ 10).calc_aggregate(cranfield, ranked)
        figures = (f"{ours:.4f}", f"{theirs:.4f}", f"{abs(theirs / ours - 1):.3%}", f"{size / 1e3:,.0f}")
        row(options["index"], found.saved.name, found.similarity, *figures)


def _vectors(path: Path) -> tuple[np.ndarray, np.ndarray]:
    with np.load(path) as file:
        return file["ids"], file["embeddings"].astype(np.float32)
