"""What the library promises to a program."""

import dataclasses
import json
import random
import re
import signal

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info

import certify

MATRIX = certify.generate("sparse", 12, 8, 2)


@pytest.mark.slow
def test_a_certificate_survives_its_file(tmp_path):
    certificate = certify.run(MATRIX, dim=np.int64(5))
    certificate.save(str(tmp_path / "a.cert.npz"))
    again = certify.verify(tmp_path / "a.cert.npz", MATRIX)
    assert again.summary() == certificate.summary() and again.record == certificate.record
    assert (again.embedding.documents == certificate.embedding.documents).all()
    assert repr(again).startswith("Certificate(12 queries x 8 documents, margin in [0.")
    with np.load(tmp_path / "a.cert.npz", allow_pickle=False) as file:
        assert json.loads(file["manifest.json"])["summary"] == certificate.summary()
    with pytest.raises(dataclasses.FrozenInstanceError):
        again.margin.lower = 1.0


@pytest.mark.slow
def test_the_library_is_silent_and_leaves_global_state_alone(capfd):
    def state():
        legacy = np.random.get_state()  # noqa: NPY002
        generators = (random.getstate(), legacy[1].tolist(), legacy[2], torch.get_rng_state().tolist())
        return generators, torch.get_num_threads(), signal.getsignal(signal.SIGINT), np.geterr()

    before, pools = state(), threadpool_info()
    certify.run(MATRIX, dim=5)
    assert state() == before and all(pool in threadpool_info() for pool in pools)
    assert capfd.readouterr() == ("", "")


@pytest.mark.slow
def test_ctrl_c_in_training_carries_the_certificate_so_far(tmp_path):
    def interrupt(_stage, state):
        if re.search(r"step \d{3},", state):
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt) as caught:
        certify.run(MATRIX, dim=6, progress=interrupt)
    caught.value.certificate.save(tmp_path / "partial")
    certificate = certify.verify(tmp_path / "partial")
    assert certificate.embedding.vectors and certificate.record["stages"][2]["stop"] == "interrupted"


@pytest.mark.parametrize("options", [{"dim": 2.5}, {"dim": True}, {"gap": 0}, {"gap": "small"}, {"device": "tpu"}])
def test_bad_options(options):
    with pytest.raises(certify.InputError):
        certify.run(MATRIX, **options)


def test_a_partial_matrix_is_not_taken_for_a_full_one():
    signs = np.array([[1, 0], [1, 1]], dtype=np.int8)
    assert [certify.run(m).sign_rank.upper for m in (certify.Matrix.from_signs(signs), signs)] == [1, 2]


def test_every_public_name_loads():
    assert all(getattr(certify, name).__name__ == name for name in certify.__all__)
    assert not hasattr(certify, "nonsense")
