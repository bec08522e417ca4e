"""`certify rank` as a whole warm process, and the dimensions that all k-subsets embed in."""

import json
import tempfile
from pathlib import Path

import numpy as np

import certify
from benchmarks.measuring import command, header, real_file, reference, row

REAL = ("karate", "yeast", "CACM", "ash219", "birds", "Cranfield", "NFCorpus", "MS MARCO", "HotpotQA")


def run() -> None:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command("rank", real_file("karate"), "-o", folder / "warm.npz", "--quiet")
        header(
            "Matrix", "Sign rank", "Reference", "Proved above by", "Top-k ranking", "VC at least", "Seconds", "Peak MB"
        )
        for matrix in REAL:
            _measure(matrix, real_file(matrix), folder, reference(matrix).get("sign_rank"))
        known = {
            "triangular, 200": (certify.generate("triangular", 200).toarray(), 2),
            "identity, 200": (np.eye(200), 3),
            "3-subsets of 10": (certify.generate("subsets", 10, 3).toarray(), 7),
            "Hadamard, 64": (certify.generate("hadamard", 64).toarray(), None),
        }
        for rank in range(1, 7):
            known[f"rank {rank}, 120 x 80"] = (rng.normal(size=(120, rank)) @ rng.normal(size=(rank, 80)) > 0, None)
        for matrix, (ones, value) in known.items():
            np.save(folder / "matrix.npy", _shuffled(ones, rng))
            _measure(matrix, folder / "matrix.npy", folder, value and [value, value])

    margins = [_on_the_curve(n, 2, rng) for n in range(3, 241)]
    print(f"\nAll pairs of every n up to 240, shuffled, in dimension 5: the least margin is {min(margins):.2e}.")
    print(f"All triples of 60, shuffled, in dimension 7: {_on_the_curve(60, 3, rng):.2e}.")


def _measure(name: str, matrix: Path, folder: Path, known: list[float] | None) -> None:
    process = command("rank", matrix, "-o", folder / "rank.cert.npz", "--json", "--quiet")
    found = json.loads(process.output)["sign_rank"]
    assert not known or (found["lower"] <= known[1] and known[0] <= found["upper"]), f"{name} misses its reference"
    row(
        name,
        _span(found["lower"], found["upper"]),
        _span(*known) if known else "",
        found["upper_source"].replace("_", " "),
        _span(found["ranking"]["lower"], found["ranking"]["upper"]),
        found["vc_dimension"]["lower"],
        f"{process.seconds:.0f}",
        f"{process.megabytes:.0f}",
    )


def _on_the_curve(n: int, k: int, rng: np.random.Generator) -> float:
    ones = _shuffled(certify.generate("subsets", n, k), rng)
    return certify.embed(ones, 2 * k + 1, method="trigonometric").embedding.margin.lower


def _shuffled(ones, rng):
    return ones[rng.permutation(ones.shape[0])][:, rng.permutation(ones.shape[1])]


def _span(lower: float, upper: float) -> str:
    return str(lower) if lower == upper else f"{lower} to {upper}"
