"""Sparse vectors, and several for a text, are refused with that cause and with the way to measure them."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

import certify
from certify import InputError

WEIGHTS = [{"wing": 1.5, "flow": 0.2}, {"heat": 0.7}, {"flow": 2.0, "mach": 1}]
INDICES = [{"indices": [1, 5], "values": [0.5, 0.25]}, {"indices": [2], "values": [1.5]}]
TOKENS = [np.ones((count, 4)) for count in (2, 3, 1)]
SPARSE = {
    "scipy": sparse.eye_array(3, format="csr"),
    "scipy rows": [sparse.csr_matrix(np.eye(1, 3))] * 3,
    "torch": torch.eye(3).to_sparse(),
    "torch rows": list(torch.eye(3).to_sparse()),
    "dicts": WEIGHTS,
    "dicts by id": dict(zip("abc", WEIGHTS, strict=True)),
    "records": [{"id": place, "contents": "", "vector": own} for place, own in enumerate(WEIGHTS)],
    "other records": [{"id": place, "splade": own} for place, own in enumerate(WEIGHTS)],
    "indices": INDICES,
    "indices by id": dict(zip("ab", INDICES, strict=True)),
    "frame": pd.DataFrame({"id": [*"abc"], "vector": WEIGHTS}),
    "frame of indices": pd.DataFrame(INDICES),
}
SEVERAL = {
    "repeated ids": {"embeddings": np.eye(3), "ids": ["a", "b", "a"]},
    "three axes": np.ones((3, 2, 4)),
    "matrices": TOKENS,
    "tensors": list(map(torch.tensor, TOKENS)),
    "matrices by id": dict(zip("abc", TOKENS, strict=True)),
    "records": [{"id": place, "embedding": own.tolist()} for place, own in enumerate(TOKENS)],
}


@pytest.mark.parametrize("documents", SPARSE.values(), ids=SPARSE)
def test_sparse_vectors_point_to_runs(documents):
    with pytest.raises(InputError, match=r"sparse vectors.*`certify compare --run`"):
        certify.audit(np.eye(3), documents)


@pytest.mark.parametrize("documents", SEVERAL.values(), ids=SEVERAL)
def test_several_vectors_point_to_chunks(documents):
    with pytest.raises(InputError, match=r"(several vectors|more than one vector).*`certify compare --chunks`"):
        certify.audit(np.eye(3), documents)


@pytest.mark.parametrize("command", ["audit", "sizes", "check"])
def test_files_are_refused_alike_by_each_command(command, cli):
    np.save("rows.npy", np.eye(3))
    sparse.save_npz("sparse.npz", SPARSE["scipy"])
    torch.save(SPARSE["torch"], "sparse.pt")
    pd.DataFrame(SPARSE["records"]).to_parquet("sparse.parquet")
    with open("sparse.jsonl", "w") as file:  # noqa: PTH123
        file.writelines(json.dumps(own) + "\n" for own in SPARSE["records"])
    np.savez("chunks.npz", **SEVERAL["repeated ids"])
    np.save("chunks.npy", SEVERAL["three axes"])
    for name in ("sparse.npz", "sparse.pt", "sparse.parquet", "sparse.jsonl", "chunks.npz", "chunks.npy"):
        outcome = cli(command, "rows.npy", "--documents", name, "--queries", "rows.npy")
        assert outcome.status == 2 and ("sparse vectors" if "sparse" in name else "compare --chunks") in outcome.err, (
            name
        )
