"""What the torch code must get right on a GPU, as far as it can be seen without one."""

import math
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from engines import CUDA, biased_vectors, engine_of, on_each_device, random_signs
from torch.utils._python_dispatch import TorchDispatchMode

import certify
from certify.gpu import baselines, choice, devices, graphs
from certify.gpu.accelerated import Accelerator
from certify.gpu.pairs import Pairs
from certify.questions.embedding import training

pytestmark = pytest.mark.slow

PAIRS = certify.generate("subsets", 10, 2)


class Waits(TorchDispatchMode):
    """Notes the operations that make the host wait for a GPU, or that a CUDA graph may not hold."""

    NAMES = ("_local_scalar_dense", "nonzero", "bincount", "unique", "masked_select", "index_put", "is_nonzero")

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, operation, _, arguments=(), keywords=None):
        self.seen |= {name for name in self.NAMES if name in str(operation)}
        return operation(*arguments, **keywords or {})


@pytest.mark.parametrize("free", [0, 0.2, 0.98])
@pytest.mark.parametrize("method", ["annealing", "sigmoid", "infonce"])
def test_no_step_after_the_first_waits_for_the_device(monkeypatch, method, free):
    engine, start = engine_of("torch", random_signs((90, 80), free), monkeypatch), biased_vectors((90, 80), 6)
    run = engine.one(start)
    steps = baselines.Baseline(
        engine.pairs, baselines.LOSSES.get(method, baselines.LOSSES["sigmoid"]), start, 1000
    ).run()
    for waits in (nullcontext(), Waits()):
        with waits:
            run.step(np.array([9.0]), 0.5) if method == "annealing" else next(steps)
    assert waits.seen == set()
    with waits:
        run.margins(), run.drift()
    assert waits.seen


@pytest.mark.parametrize("capture_fails", [False, True])
def test_a_replayed_step_is_done_once_for_each_call(monkeypatch, capture_fails):
    done, capturing = [], []

    class Graph:
        def replay(self):
            done.append("replayed")

    @contextmanager
    def capture(*_, **__):
        capturing.append(True)
        yield
        capturing.clear()
        if capture_fails:
            raise RuntimeError("operation not permitted when stream is capturing")

    stream = SimpleNamespace(wait_stream=lambda _: None)
    fakes = {"Stream": lambda: stream, "current_stream": lambda: stream, "stream": nullcontext, "CUDAGraph": Graph}
    monkeypatch.setattr(graphs, "torch", SimpleNamespace(cuda=SimpleNamespace(graph=capture, **fakes)))
    replayed = graphs.Replayed()
    for _ in range(6):
        replayed(lambda: capturing or done.append("launched"))
    assert done == ["launched"] * 3 + ["launched" if capture_fails else "replayed"] * 3


@pytest.mark.parametrize("device", [pytest.param("cuda", marks=CUDA)])
def test_a_small_step_becomes_a_cuda_graph(monkeypatch, device):
    run = engine_of(device, random_signs((40, 30)), monkeypatch).one(biased_vectors((40, 30), 8))
    for _ in range(graphs.WARM_UP + 1):
        run.step(np.array([9.0]), 0.5)
    assert run._replayed._graph is not None


def test_the_whole_search_runs_in_torch(monkeypatch):
    monkeypatch.setattr(training, "engine_on", lambda _, *matrix: Accelerator(Pairs(*matrix[:2], torch.device("cpu"))))
    monkeypatch.setattr(Accelerator, "speed", 0.05)
    assert certify.embed(certify.generate("subsets", 20, 2), 15).embedding.margin.lower > 0.195


def test_tf32_is_switched_back():
    before = torch.backends.cuda.matmul.fp32_precision
    with pytest.raises(KeyError), devices.coarse_products(True):
        raise KeyError(during := torch.backends.cuda.matmul.fp32_precision)
    assert (during, torch.backends.cuda.matmul.fp32_precision) == ("tf32", before)
    assert torch.get_float32_matmul_precision() == "highest"


@on_each_device
@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("cusolver error: CUSOLVER_STATUS_INTERNAL_ERROR, when calling `cusolverDnCreate(handle)`"),
        RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)"),
        RuntimeError("Invalid buffer size: 9.75 GB"),
    ],
)
def test_tiles_shrink_when_memory_runs_out(monkeypatch, device, error):
    empty = torch.empty

    def scarce(*size, **options):
        if math.prod(size) > 100:
            raise error
        return empty(*size, **options)

    vectors = torch.tensor(biased_vectors(PAIRS.shape, 4), device=device)[None]
    pairs, expected = (Pairs(2 * PAIRS, -1, torch.device(device)) for _ in range(2))
    expected = expected.margins(vectors)
    monkeypatch.setattr(torch, "empty", scarce)
    assert torch.allclose(pairs.margins(vectors), expected) and len(pairs.tiles(1)) >= 5
    with pytest.raises(MemoryError):
        pairs.margins(vectors.repeat(20, 1, 1))


def test_another_error_is_not_taken_for_a_lack_of_memory():
    with pytest.raises(RuntimeError, match="illegal"), devices.memory_errors():
        raise RuntimeError("CUDA error: an illegal memory access was encountered")


def test_a_gpus_tile_follows_its_free_memory(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (4e8, 8e10))
    assert 4 * devices.tile_entries(torch.device("cuda")) == 4e8 * devices.FREE_SHARE


def test_an_absent_device_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(certify.SolverUnavailable, match="no cuda device"):
        certify.embed(PAIRS, 6, device="cuda")


def test_a_listed_gpu_that_fails_is_passed_over_with_a_note_unless_it_was_named(monkeypatch, cli):
    ones = torch.ones

    def failing(*size, device=None, **options):
        if device == "cuda":
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore advice.")
        return ones(*size, device=device, **options)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", failing)
    np.save("pairs.npy", PAIRS.toarray())
    passed_over = cli("embed", "pairs.npy", "--dim", 8, "--json", "-o", "a.npz")
    assert passed_over.json["embedding"]["vectors"] and "no kernel image" in passed_over.err
    assert "done on the CPU" in str(certify.verify("a.npz").record["stages"])
    named = cli("embed", "pairs.npy", "--dim", 8, "--device", "cuda")
    assert named.status == 2 and "listed but does not work" in named.err


@pytest.mark.skipif(not choice._surely_no_gpu(), reason="torch must be asked for this machine's GPU")
def test_training_without_a_gpu_does_not_load_torch():
    script = "import certify, sys; c = certify.embed(certify.generate('subsets', 8, 2), 7); print('annealing' in str(c.record), 'torch' in sys.modules)"  # noqa: E501
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["True", "False"]
