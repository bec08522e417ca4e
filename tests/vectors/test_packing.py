"""Packed bits are unpacked when asked, and refused when not. sentence-transformers wrote the samples."""

import json
from pathlib import Path

import numpy as np
import pytest

from certify import InputError
from certify.options import Options
from certify.vectors import QUERIES, read_vectors

SAMPLES = Path(__file__).parent / "samples"
PACKED, NOT_PACKED = Options(packed=True), Options(packed=False)


@pytest.fixture(params=["minilm", "e5"])  # e5's vectors lie in a narrow cone, so most of its bits are biased
def model(request):
    with np.load(SAMPLES / f"{request.param}.npz") as file:
        return dict(file)


@pytest.mark.parametrize("precision", ["binary", "ubinary"])
def test_bits_become_signs_in_any_container(tmp_path, model, precision):
    codes = model[precision]
    np.save(tmp_path / "v.npy", codes)
    (tmp_path / "v.jsonl").write_text("".join(json.dumps({"vector": row}) + "\n" for row in codes.tolist()))
    for source in (codes, codes.tolist(), tmp_path / "v.npy", tmp_path / "v.jsonl"):
        corpus = read_vectors(source, options=PACKED)
        assert corpus.vectors.dtype == np.int8 and np.array_equal(corpus.vectors, np.where(model["positive"], 1, -1))


def test_many_blocks_are_unpacked():
    positive = np.random.default_rng(0).random((700, 512)) < 0.5
    assert np.array_equal(read_vectors(np.packbits(positive, axis=1), options=PACKED).vectors > 0, positive)


def test_floats_are_left_alone():
    floats = np.float32([[1, -2, 200]])
    assert read_vectors(floats, side=QUERIES, options=PACKED).sha256 == read_vectors(floats).sha256


def test_bytes_of_an_unknown_kind_are_refused(model):
    with pytest.raises(InputError, match=r"packed bits \(--packed, .*\), coordinates .* or codes with an offset"):
        read_vectors(model["ubinary"])
    for values in ([[1, 2]], [[-1, 200]], [[0, 300]]):
        with pytest.raises(InputError, match="both or neither"):
            read_vectors(values, options=PACKED)


@pytest.mark.parametrize("count", [12, 24])
def test_what_looks_like_packed_bits_is_refused_in_any_type(model, count):
    signed, unsigned = model["binary"][:count], model["ubinary"][:count]
    for source in (signed, signed.tolist(), unsigned.tolist(), unsigned.astype(np.float32)):
        with pytest.raises(InputError, match=r"384 packed bits each; .* --packed, .* --no-packed"):
            read_vectors(source)
        assert np.array_equal(read_vectors(source, options=NOT_PACKED).vectors, source)
    assert np.array_equal(read_vectors(unsigned, options=NOT_PACKED).vectors, unsigned)


@pytest.mark.parametrize("count", [1, 3, 12, 24])
def test_quantized_coordinates_are_not(model, count):
    assert np.array_equal(read_vectors(model["int8"][:count]).vectors, model["int8"][:count])


@pytest.mark.parametrize("count", [6, 12, 40, 2000])
@pytest.mark.parametrize("bias", [0, 3])
def test_other_int8_vectors_are_not(count, bias):
    random = np.random.default_rng(count)
    floats = random.normal(size=(count, 96)) + bias * random.normal(size=96)
    calibrated = (floats - floats.min(0)) / np.ptp(floats, axis=0) * 255 - 128
    scaled = 127 * floats / np.abs(floats).max(1, keepdims=True)
    for values in (calibrated, scaled, scaled.clip(0), np.sign(floats), 127 * np.sign(floats), floats > 0):
        assert read_vectors(values.astype(np.int8)).bits == 8
    assert read_vectors(floats).bits == read_vectors(floats * np.nan).bits == 64
